//! Dense typed indices, and the tables that they index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A dense index with a type of its own.
pub trait Key: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! key {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        // One more than the index, so that an `Option` of it is no larger.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(std::num::NonZeroU32);

        impl $crate::ir::Key for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                write!(f, "{}({})", stringify!($name), $crate::ir::Key::index(*self))
            }
        }
    };
}
pub(crate) use key;

/// Owns one `T` for each key that it has handed out.
#[derive(Clone, Debug)]
pub struct Arena<K, T> {
    items: Vec<T>,
    key: PhantomData<K>,
}

impl<K, T> Default for Arena<K, T> {
    fn default() -> Self {
        Self { items: Vec::new(), key: PhantomData }
    }
}

impl<K: Key, T> Arena<K, T> {
    pub fn push(&mut self, item: T) -> K {
        self.items.push(item);
        K::new(self.items.len() - 1)
    }

    pub fn reserve(&mut self, more: usize) {
        self.items.reserve(more);
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// The keys handed out so far. The arena may grow while they are used.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + use<K, T> {
        (0..self.items.len()).map(K::new)
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &T)> {
        self.keys().zip(&self.items)
    }
}

impl<K: Key, T> Index<K> for Arena<K, T> {
    type Output = T;

    fn index(&self, key: K) -> &T {
        &self.items[key.index()]
    }
}

impl<K: Key, T> IndexMut<K> for Arena<K, T> {
    fn index_mut(&mut self, key: K) -> &mut T {
        &mut self.items[key.index()]
    }
}

/// What an analysis knows about each key. A key that was never written, even a new one, has the default.
#[derive(Clone, Debug)]
pub struct SideTable<K, T> {
    items: Vec<T>,
    default: T,
    key: PhantomData<K>,
}

impl<K, T: Default> Default for SideTable<K, T> {
    fn default() -> Self {
        Self { items: Vec::new(), default: T::default(), key: PhantomData }
    }
}

impl<K, T: Default> SideTable<K, T> {
    /// As much room as allocators hand out cheaply.
    const FIRST_CAPACITY: usize = if size_of::<T>() > 16 { 16 } else { 64 };

    /// Keys mostly come in rising order, so it fills in some more.
    #[cold]
    fn grow(&mut self, index: usize) {
        let length = (index + index / 4 + 1).next_multiple_of(if size_of::<T>() > 16 { 8 } else { 32 });
        self.items.reserve(length.max(Self::FIRST_CAPACITY) - self.items.len());
        self.items.resize_with(length, T::default);
    }
}

impl<K: Key, T> Index<K> for SideTable<K, T> {
    type Output = T;

    fn index(&self, key: K) -> &T {
        self.items.get(key.index()).unwrap_or(&self.default)
    }
}

impl<K: Key, T: Default> IndexMut<K> for SideTable<K, T> {
    fn index_mut(&mut self, key: K) -> &mut T {
        if key.index() >= self.items.len() {
            self.grow(key.index());
        }
        &mut self.items[key.index()]
    }
}
