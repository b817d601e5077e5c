//! Serves the page's files to this machine alone.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use anyhow::{Context, Result};

use super::build::page_folder;

/// All that is served, with its type.
const FILES: [(&str, &str); 5] = [
    ("index.html", "text/html"),
    ("style.css", "text/css"),
    ("main.js", "text/javascript"),
    ("pkg/anyspv.js", "text/javascript"),
    ("pkg/anyspv_bg.wasm", "application/wasm"),
];
const MAX_REQUEST_BYTES: u64 = 64 << 10;

pub struct Server(TcpListener);

impl Server {
    pub fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        listener.map(Self).with_context(|| format!("cannot listen on port {port}; choose another with --port"))
    }

    pub fn url(&self) -> Result<String> {
        Ok(format!("http://{}/", self.0.local_addr()?))
    }

    /// Never returns.
    pub fn run(self) {
        for stream in self.0.incoming().flatten() {
            // A browser opens connections that it may never use, and may leave at any time.
            std::thread::spawn(move || answer(&stream));
        }
    }
}

fn answer(mut stream: &TcpStream) -> io::Result<()> {
    let lines = BufReader::new(stream.take(MAX_REQUEST_BYTES)).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = request.first().and_then(|line| line.strip_prefix("GET /")?.split([' ', '?']).next());
    let path = path.map(|path| if path.is_empty() { FILES[0].0 } else { path });
    let (status, kind, body) = match FILES.iter().find(|file| Some(file.0) == path) {
        Some((name, kind)) => ("200 OK", *kind, std::fs::read(page_folder().join(name))?),
        None => ("404 Not Found", "text/plain", b"not found".to_vec()),
    };
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
    )?;
    stream.write_all(&body)
}
