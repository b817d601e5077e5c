//! How a user names a kernel's arguments, and how an error names them back.

use smallvec::SmallVec;

use crate::{Binding, Error, PushConstant, Reflection, Result};

impl Reflection {
    /// The binding that goes by `name`: one of its [names](Binding::names), `SET:BINDING`, or a number alone, which is
    /// a binding of set 0 or a Kernel module's argument.
    pub fn find_binding(&self, name: &str) -> Result<&Binding> {
        self.binding_index(name).map(|index| &self.bindings[index])
    }

    /// The push constant that goes by `name`, or by a number: a Kernel module's argument, or a member's position.
    pub fn find_push_constant(&self, name: &str) -> Result<&PushConstant> {
        self.push_index(name).map(|index| &self.push_constants[index])
    }

    pub(super) fn binding_index(&self, name: &str) -> Result<usize> {
        let (set, number) = name.split_once(':').unwrap_or(("0", name));
        let place = set.parse::<u32>().ok().zip(number.parse::<u32>().ok());
        if let Some(index) = self.bindings.iter().position(|binding| Some((binding.set, binding.binding)) == place) {
            return Ok(index);
        }
        // A variable's own name wins over another binding's block or member of that name.
        let rank = |binding: &Binding| binding.names.iter().position(|known| known == name);
        let Some(best) = self.bindings.iter().filter_map(rank).min() else {
            let known = list(self.bindings.iter().map(Binding::short_label));
            return Err(Error::Argument(format!("the kernel has no binding `{name}`; it has {known}")));
        };
        let found: SmallVec<[_; 2]> =
            (0..self.bindings.len()).filter(|&index| rank(&self.bindings[index]) == Some(best)).collect();
        match found[..] {
            [index] => Ok(index),
            _ => {
                let known = list(found.iter().map(|&index| self.bindings[index].short_label()));
                Err(Error::Argument(format!("`{name}` could be any of {known}; name one as SET:BINDING")))
            }
        }
    }

    pub(super) fn push_position(&self, name: &str) -> Option<usize> {
        let constants = &self.push_constants;
        let by_number = name.parse::<u32>().ok().and_then(|number| {
            constants.iter().zip(0..).position(|(constant, position)| constant.argument.unwrap_or(position) == number)
        });
        by_number.or_else(|| constants.iter().position(|constant| constant.name == name))
    }

    pub(super) fn push_index(&self, name: &str) -> Result<usize> {
        self.push_position(name).ok_or_else(|| {
            let known = list(self.push_constants.iter().map(|constant| format!("`{}`", constant.name)));
            Error::Argument(format!("the kernel has no push constant `{name}`; it has {known}"))
        })
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.reduce(|list, item| list + ", " + &item).unwrap_or_else(|| "none".into())
}
