//! Calls WASI 0.2 as the standard library of `wasm32-wasip2` does.

use wasip2::cli::{environment, stderr};
use wasip2::clocks::monotonic_clock;
use wasip2::filesystem::preopens;
use wasip2::sockets::network::{IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::{instance_network, ip_name_lookup, tcp_create_socket, udp_create_socket};

pub fn sleep() {
    monotonic_clock::subscribe_duration(3_600_000_000_000).block();
}

pub fn print(bytes: &[u8]) {
    let _ = stderr::get_stderr().blocking_write_and_flush(bytes);
}

/// Says how much of the machine it could get at.
pub fn reach(port: u16) -> String {
    let network = instance_network::instance_network();
    let address = IpSocketAddress::Ipv4(Ipv4SocketAddress { port, address: (127, 0, 0, 1) });
    let tcp = tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4)
        .and_then(|socket| socket.start_connect(&network, address));
    format!(
        "folders {}, variables {}, arguments {}, tcp {}, udp {}, names {}",
        preopens::get_directories().len(),
        environment::get_environment().len(),
        environment::get_arguments().len(),
        tcp.is_ok(),
        udp_create_socket::create_udp_socket(IpAddressFamily::Ipv4).is_ok(),
        ip_name_lookup::resolve_addresses(&network, "127.0.0.1").is_ok(),
    )
}
