//! Files that hold numbers in a format which we do not read. Taken as plain bytes, they would give wrong data.

use std::fmt;
use std::path::Path;

pub struct Format {
    name: &'static str,
    extensions: &'static [&'static str],
    /// What such a file starts with.
    signatures: &'static [&'static [u8]],
    way_out: &'static str,
}

const SAVE: &str = "save the numbers as .npy or .csv";

const FORMATS: &[Format] = &[
    Format {
        name: "a NumPy file",
        extensions: &[],
        signatures: &[b"\x93NUMPY"],
        way_out: "give it the extension .npy",
    },
    Format {
        name: "an archive of NumPy arrays",
        extensions: &["npz"],
        signatures: &[],
        way_out: "unzip it and give one of its .npy files, or use `numpy.save`",
    },
    Format {
        name: "a workbook",
        extensions: &["xlsx", "xlsm", "xlsb", "xls", "ods", "numbers"],
        signatures: &[b"\xd0\xcf\x11\xe0"],
        way_out: "save the sheet as .csv",
    },
    Format {
        name: "an archive",
        extensions: &["zip", "gz", "bz2", "xz", "zst", "7z", "tar"],
        signatures: &[b"PK\x03\x04", b"\x1f\x8b\x08", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"],
        way_out: "unpack it, or save the numbers as .npy or .csv",
    },
    Format {
        name: "a pickle",
        extensions: &["pkl", "pickle", "pt", "pth", "joblib"],
        signatures: &[b"\x80\x04\x95", b"\x80\x05\x95"],
        way_out: SAVE,
    },
    Format {
        name: "an Arrow or Parquet file",
        extensions: &["arrow", "feather", "parquet"],
        signatures: &[b"ARROW1", b"PAR1"],
        way_out: SAVE,
    },
    Format {
        name: "an HDF5, netCDF or MATLAB file",
        extensions: &["h5", "hdf5", "nc", "mat"],
        signatures: &[b"\x89HDF", b"MATLAB "],
        way_out: SAVE,
    },
    Format {
        name: "a picture",
        extensions: &["png", "jpg", "jpeg", "gif", "bmp", "tif", "tiff", "webp", "exr", "hdr"],
        signatures: &[b"\x89PNG"],
        way_out: "only an image takes one, as a .png file",
    },
    Format { name: "an R data file", extensions: &["rds", "rda", "rdata"], signatures: &[], way_out: SAVE },
    Format { name: "a file of tensors", extensions: &["safetensors", "gguf"], signatures: &[b"GGUF"], way_out: SAVE },
    Format { name: "JSON", extensions: &["json", "jsonl"], signatures: &[], way_out: SAVE },
];

impl Format {
    /// The format that a file's extension or its first bytes announce.
    pub fn of(path: &Path, bytes: &[u8]) -> Option<&'static Self> {
        let is_signed = |format: &&Self| format.signatures.iter().any(|signature| bytes.starts_with(signature));
        let extension = super::extension(path);
        let named = FORMATS.iter().find(|format| format.extensions.contains(&&*extension));
        named.or_else(|| FORMATS.iter().find(is_signed))
    }
}

/// Follows a file's name in a message.
impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "is {}; {}", self.name, self.way_out)
    }
}

/// Whether the file starts as text in which some line ends in a number.
pub fn is_text_of_numbers(bytes: &[u8]) -> bool {
    const SAMPLE: usize = 4096;
    let text = super::decode(&bytes[..bytes.len().min(SAMPLE)]);
    let is_text = !text.contains(|c: char| c.is_control() && !c.is_whitespace());
    let ends_in_number = |line: &str| {
        let mut words = line.rsplit([' ', '\t', ',', ';', '|', '"', '[', ']']);
        words.find(|word| !word.is_empty()).and_then(crate::scalar::parse).is_some()
    };
    // A header may be in another encoding, but binary data is invalid nearly throughout.
    let invalid = text.matches(char::REPLACEMENT_CHARACTER).count();
    is_text && invalid * 8 < text.len() && text.split(['\n', '\r']).any(ends_in_number)
}
