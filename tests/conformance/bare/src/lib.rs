//! A policy made from the WIT alone, which calls WASI as the standard library of `wasm32-wasip2` would.

use diffwarden::policy::host::{Entry, Node, Run};
use wasi::sockets::network::IpAddressFamily;

wit_bindgen::generate!({ path: [".diffwarden-sdk/wit", "wasi.wit"], world: "test:bare/bare", generate_all });

struct Bare;

impl exports::diffwarden::policy::guest::Guest for Bare {
    fn describe() -> Result<String, String> {
        Ok(r#"{"manifest": 1, "policies": [{"name": "bare"}]}"#.to_owned())
    }

    fn validate(_: String, _: Vec<Node>) -> Result<(), String> {
        Ok(())
    }

    fn evaluate(_: String, change: &Entry, run: &Run) -> Result<(), String> {
        let seen = match change.address().as_str() {
            "file" => wasi::filesystem::preopens::get_directories().len().to_string(),
            "variable" => format!("{:?}", wasi::cli::environment::get_environment()),
            "socket" => {
                let created = wasi::sockets::tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4);
                created.map_or_else(|error| error.name().to_owned(), |_| "a socket".to_owned())
            }
            "clock" => format!("{} {}", wasi::clocks::wall_clock::now().seconds, wasi::clocks::monotonic_clock::now()),
            "sleep" => format!("{:?}", wasi::clocks::monotonic_clock::subscribe_duration(u64::MAX)),
            "http" => format!("{:?}", wasi::http::types::Fields::new()),
            _ => wasi::random::random::get_random_u64().to_string(),
        };
        run.warn(None, &format!("saw {seen}"));
        Ok(())
    }
}

export!(Bare);
