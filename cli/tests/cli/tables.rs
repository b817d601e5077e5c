//! A table is read right, or refused with its line.

use crate::{Folder, Output};

fn run_on(element: &str, name: &str, contents: &[u8]) -> Output {
    let folder = Folder::new();
    let kernel = format!(
        "@group(0) @binding(0) var<storage, read_write> x: array<{element}>;
         @compute @workgroup_size(1) fn main() {{ x[0] = x[0]; }}"
    );
    folder.write("same.wgsl", kernel);
    folder.write(name.trim_start_matches("u8:"), contents);
    folder.anyspv(&format!("run same.wgsl --backend cpu --groups 1 --bind x={name} --out x"))
}

fn floats(table: &str) -> Output {
    run_on("f32", "t.csv", table.as_bytes())
}

/// Prints the whole subject: the parameters from last to first, and then 0.
fn nox(table: &str) -> Output {
    let folder = Folder::new();
    folder.write("subject.nox", "[0 1]");
    folder.write("t.csv", table);
    folder.anyspv("nox subject.nox --backend cpu --input t.csv")
}

#[test]
fn every_spelling_gives_the_same_values() {
    for table in [
        "x,y\n1.5,2\n-3,4.5",
        "Run of 2024, final\n\nY;X\r\n2;1.5\r\n;\r\n4,5;-3\r\n\r\n",
        "# note\nx\ty\r1.5\t2\r-3\t4.5\r",
        "sep=,\n,\"y\", \"x\",\n,\"2\", 1.5,\n,4, \"-3\",\n",
        "x,y\nm,kg\n1.5,2\n-3,4.5",
        "x,y\n-,[m/s^2]\n1.5,2\n-3,4.5",
        "Values of x over time\nx   y\n 1.5   2\n\n-3   4.5 \n",
        "Rate,100\n\nname;x\nfirst;1.5\nsecond;-3\n",
        "x,remark\n1.5,\n-3,checked\n",
        "| x | y |\n|---|--:|\n| 1.5 | 2 |\n| -3 | 4 |\n",
        "X,x\n7,1.5\n8,-3\n",
        // NumPy, pandas, R, and Python's `csv` on Windows.
        "# x,y\n1.5,10\n-3,20\n",
        "# Run 7\n# y,x\n# in metres\n1.0e+01 1.5e+00\n2.0e+01 -3.0e+00\n",
        "# y x\n10,1.5\n20,-3\n",
        "# columns: time (s), x (m)\n10 1.5\n20 -3\n",
        ",x\n0,1.5\n1,-3.0\n",
        "\"\",\"x\"\n\"1\",1.5\n\"2\",-3\n",
        "x\r\r\n1.5\r\r\n-3\r\r\n",
        // One column needs no choosing, whatever its name.
        "Temp (C)\n1.5\n-3\n",
        "Report\n\"\"\nx\nkg\n1.5\n-3\n\n\n",
        "\n# values of x\n1.5\n# more\n-3\n",
        "A title\n1.5,-3\n",
        "Run of 2024\n1.5 -3\n",
    ] {
        let output = floats(table);
        assert_eq!(output.stdout, "x = 1.5 -3.0\n", "{table:?}: {}", output.stderr);
    }
}

#[test]
fn what_has_two_readings_is_refused_with_its_line() {
    for (table, cause) in [
        // Missing cells.
        ("x\n1.5\n\"\"\n3.5\n", "line 3 is empty"),
        ("x\r\n1.5\r\n\r\n3.5\r\n", "line 3 is empty"),
        ("\"\"\n1.5\n", "line 1 is empty"),
        ("Temp\n\"\"\n1.5\n", "line 2 is empty"),
        ("x\n1.5\n\"\"\n", "line 3 is empty"),
        ("1.5,2,3\n\n4,,6", "line 3: column 2 is empty"),
        ("y,x\n1,\n2,3\n", "line 2: column 2 is empty"),
        ("1.5,2,3\n4,5", "line 2 has 2 cells, but line 1 has 3"),
        ("x\n1.5\n#NV\n2\n", "line 3: `#NV` is not a number"),
        ("#DIV/0!\n1", "line 1: `#DIV/0!` is not a number"),
        // First values that are no numbers.
        ("x\n<0.1\n-\n3.5\n4\n", "line 2: `<0.1` is not a number"),
        ("x,y\nlow,low\n1,2\n", "line 2: `low` is not a number"),
        ("x,y\nN/A,N/A\n1,2\n", "line 2: `N/A` is not a number"),
        ("x,unit\n-,kg\n1,kg\n", "line 2: `-` is not a number"),
        ("# x,y\nlow,low\n1,2\n", "line 2: `low` is not a number"),
        ("Temp\nlow\n3.5\n", "line 2: `low` is not a number"),
        ("<0.1\n3.5\n", "line 1: `<0.1` is not a number"),
        ("n.d.\n3.5\n", "line 1: `n.d.` is not a number"),
        ("about 1.5\n3.5\n", "line 1: `about 1.5` is not a number"),
        ("<0.1 2\n3 4\n", "line 1: `<0.1 2` is not a number"),
        // Commas and points.
        ("Temp (C)\n1,5\n2,25\n", "line 2: `1,5` may be several cells, or one number"),
        ("x\n1,5\n-2,25", "line 2: `1,5` may be several cells"),
        ("1,5\n2,25\n", "line 1: `1,5` may be several cells"),
        ("Price\n1,234.5\n2,345.5\n", "line 2: `1,234.5` may be several cells"),
        ("x;y\n1.234;5,5\n", "line 2: `1.234` may count thousands"),
        // Headers.
        ("# a,b\n1.5,2\n", "line 1: there is no column `x`"),
        ("# time value\n1.5 2\n", "line 1: there is no column `x`"),
        ("# values for x\n1 2 3\n", "line 1: `# values for x` may be a remark"),
        ("\"x\" \"y\"\n\"1\" 1.5 10\n", "line 2 has 3 cells, but the header on line 1 has 2"),
        ("\"V1\"\n\"1\" 1.5\n", "line 2 has 2 cells, but the header on line 1 has 1"),
        (",value\n0,7\n1,8", "line 1: column 1 has no name"),
        ("0,1\n1.5,2.0\n", "line 1: `0,1` may be values, or the header that pandas gives"),
        ("x,x\n1,2\n", "line 1: several columns are named `x`"),
        ("id,x\n1,5\n2,6\n,11\n", "line 4 starts with ``"),
    ] {
        println!("{table:?}");
        floats(table).refuses(cause);
    }
}

#[test]
fn the_buffer_s_type_can_settle_a_reading() {
    assert_eq!(run_on("i32", "t.csv", b"1,5\n2,25\n").ends(0), "x = 1 5 2 25\n");
    for table in ["1,5\n2,25\n", "# re,im\n1,5\n2,25\n", "re,im\n1,5\n2,25\n"] {
        assert_eq!(run_on("vec2f", "t.csv", table.as_bytes()).ends(0), "x = 1.0 5.0 2.0 25.0\n");
    }
    run_on("vec2f", "t.csv", b"x,y\n1,5\n2,25\n").refuses("line 1: the column `x` may be meant, or whole rows");
}

#[test]
fn other_formats_are_not_taken_for_bytes() {
    let zip = b"PK\x03\x04\x14\0\0\0";
    for (name, contents, cause) in [
        ("z.npz", &zip[..], "archive of NumPy arrays"),
        ("z.xlsx", zip, "save the sheet as .csv"),
        ("z.bin", zip, "is an archive"),
        ("z.csv", zip, "is an archive"),
        ("z.json", b"[1.5, 2]", "is JSON"),
        ("z.dat", b"1.5\n2.5\n", "name it .csv or .txt"),
    ] {
        run_on("f32", name, contents).refuses(cause);
    }
    assert_eq!(run_on("u32", "u8:z.npz", zip).ends(0), "x = 80 75 3 4 20 0 0 0\n");
    assert_eq!(run_on("f32", "z.dat", &1.1f32.to_le_bytes()).ends(0), "x = 1.1\n");
    let save = "run saxpy.wgsl --backend cpu --threads 1 --push a=1 --bind x=1 --out y=y.npz";
    Folder::new().anyspv(save).refuses("cannot be saved as .npz");
}

#[test]
fn nox_takes_the_columns_that_are_named_as_parameters() {
    let expected = nox("30,5\n").ends(0);
    for table in
        ["# x1,x0\n5,30\n", "# x1 x0\n5 30\n", "id,X0,x1,remark\n1,30,5,good\n", ",x0,x1\n0,30,5\n", "a,b\n30,5\n"]
    {
        assert_eq!(nox(table).ends(0), expected, "{table:?}");
    }
    assert_ne!(nox("5,30\n").ends(0), expected);
    nox("x1,x2\n1,2\n").refuses("line 1: there is a column `x1`, but no `x0`");
    nox("x0,x0\n1,2\n").refuses("line 1: several columns are named `x0`");
    nox("x0\n1,5\n").refuses("line 2: `1,5` may be several cells");
}
