//! `cargo xtask page` and `cargo xtask browser`.

mod browser;
mod build;
mod server;

use anyhow::Result;

pub use self::browser::Browser;

#[derive(clap::Args)]
pub struct Page {
    /// The port on this machine; 0 takes any that is free
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// Build with full optimization: slower to build, smaller and faster to run
    #[arg(long)]
    release: bool,
}

impl Page {
    pub fn run(&self) -> Result<()> {
        let server = server::Server::bind(self.port)?;
        build::page(if self.release { &["--release"] } else { &[] })?;
        println!("Open {} (Ctrl-C stops). Any web server can serve web/page as it is now.", server.url()?);
        server.run();
        Ok(())
    }
}
