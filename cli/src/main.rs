//! The `anyspv` program.

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

fn main() -> std::process::ExitCode {
    match std::env::var("RUST_LOG").map(|filter| filter.parse::<Targets>()) {
        Ok(Ok(filter)) => {
            let lines = tracing_subscriber::fmt::layer().without_time().with_writer(std::io::stderr);
            tracing_subscriber::registry().with(lines).with(filter).init();
        }
        Ok(Err(error)) => eprintln!("warning: RUST_LOG is ignored: {error}"),
        Err(_) => {}
    }
    anyspv_cli::main()
}
