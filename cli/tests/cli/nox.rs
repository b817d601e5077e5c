//! `anyspv nox`.

use crate::Folder;

/// `divide.nox` gives `[x0 / x1, x0]`.
fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("divide.nox", "\u{feff}[3 [7 [0 6] 8 0 2]\r\n   [0 6]]\r\n");
    folder
}

#[test]
fn one_row_gives_a_noun_or_an_error() {
    let run = |arguments: &str| folder().anyspv(&format!("nox --backend cpu {arguments}"));
    assert_eq!(run("divide.nox --params 4_2,0x6").ends(0), "[7 42]\n");
    assert_eq!(run("divide.nox --params 42,6 --budget 68 --without int64").ends(0), "error Halt\n");
    assert_eq!(run("divide.nox --params 1,0 --json").json(0), serde_json::json!([{"error": "InvZero"}]));
    assert_eq!(run("42").ends(0), "error Malformed\n");
}

#[test]
fn rows_come_from_tables_and_arrays() {
    let folder = folder();
    folder.write("plain.csv", "42,6\n18446744069414584322,0\n");
    folder.write("named.csv", "\u{feff}Quotients\r\n\r\nX1;X0\r\n6.0;42\r\n0;1\r\n;\r\n");
    let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2), }\n";
    let numbers = [0, 42, 0, 1, 0, 6, 0, 0];
    folder
        .write("rows.npy", [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), &numbers].concat());
    for file in ["plain.csv", "named.csv", "rows.npy"] {
        assert_eq!(
            folder.anyspv(&format!("nox divide.nox --backend cpu --input {file}")).ends(0),
            "[7 42]\nerror InvZero\n"
        );
    }
    folder.write("long.csv", (0..10_000).map(|n| format!("{n}\n")).collect::<String>());
    folder.write("same.nox", "[0 2]");
    assert_eq!(
        folder.anyspv("nox same.nox --backend cpu --input long.csv").ends(0).as_bytes(),
        folder.read("long.csv")
    );
}

#[test]
fn bad_input_is_named_and_prints_no_row() {
    let folder = folder();
    folder.write("bad.nox", "[5 [0 2]\n   [0 six]]");
    folder.anyspv("nox bad.nox").refuses("bad.nox: line 2, column 7");
    folder.anyspv("nox absent.nox").refuses("cannot read absent.nox");
    folder.anyspv("nox divide.nox --params 1,-2").refuses("--params: x1: `-2`");
    for cell in ["-1", "1.5", "1.000", "1.84467E+15", "18446744073709551616", "two"] {
        folder.write("rows.csv", format!("a,b\n1,2\n\n3,{cell}\n"));
        folder.anyspv("nox divide.nox --input rows.csv").refuses(&format!("row 2 (line 4), column 2: `{cell}`"));
    }
}

#[test]
fn the_module_can_be_written_without_a_row() {
    let folder = folder();
    assert_eq!(folder.anyspv("nox divide.nox --arity 2 --emit divide.spv").ends(0), "");
    let run =
        "run divide.spv --backend cpu --threads 1 --bind params=42,6 --bind results=0,0 --push rows=1 --push budget=69";
    let printed = folder.anyspv(&format!("{run} --out results")).ends(0);
    assert_eq!(
        printed.split(|c: char| !c.is_ascii_digit()).filter(|word| !word.is_empty()).collect::<Vec<_>>(),
        ["7", "42"]
    );
}
