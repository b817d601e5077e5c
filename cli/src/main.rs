//! The `anyspv` program.

fn main() -> std::process::ExitCode {
    anyspv_cli::main()
}
