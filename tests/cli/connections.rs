//! Proxies and certificates.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc;

use crate::support::fixtures::*;
use crate::support::{Project, Reply, Server, Wheel};

#[test]
fn a_proxy_is_used() {
    let (proxy, origin) = (broken_pair(), Server::start(|_| Reply::status(500)));
    let project = Project::new(&proxy, PAIR).env("UV_DEFAULT_INDEX", &origin.url("/simple"));
    assert_eq!(
        project.env("HTTP_PROXY", &proxy.server.url("")).solve(),
        "sgl-kernel==0.3.21 torch==2.9.1"
    );
    assert!(origin.take_log().is_empty());
}

/// A project with an index in `site`, an authority, and a certificate from it for the index and for a client.
fn with_certificates() -> Project {
    let project = Project::empty();
    Wheel::new("a", "1").write_into(&project.path("site/a"));
    let key = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
    let commands = format!(
        "{key} -subj /CN=authority -keyout ca.key -out ca.pem
        {key} {signed} -subj /CN=index -keyout index.key -out index.pem -addext subjectAltName=IP:127.0.0.1
        {key} {signed} -subj /CN=me -keyout me.key -out me.pem; cat me.key >>me.pem"
    );
    project.manifest("", "a = '*'").shell(&commands).exits(0);
    project
}

#[test]
fn each_installers_setting_names_who_is_trusted() {
    let project = with_certificates();
    let server = project.serve("site", &["index.pem", "index.key"]);
    let project = project.env("UV_DEFAULT_INDEX", &server.url);
    project
        .write("cert.conf", "[global]\ncert = ca.pem")
        .write("host.conf", "[global]\ntrusted-host = 127.0.0.1");
    for (setting, code) in [
        ("", 2),
        ("SSL_CERT_FILE=ca.pem", 0),
        ("PIP_CERT=ca.pem", 0),
        ("REQUESTS_CA_BUNDLE=ca.pem", 0),
        ("PIP_CONFIG_FILE=cert.conf", 0),
        ("PIP_CONFIG_FILE=host.conf", 0),
        ("UV_INSECURE_HOST=127.0.0.1", 0),
        ("PIP_TRUSTED_HOST='localhost 127.0.0.1:1'", 2),
    ] {
        project
            .forget_cache()
            .shell(&format!("{setting} $SL lock --upgrade"))
            .exits(code);
    }
    project
        .shell("PIP_CERT=gone.pem $SL lock --upgrade")
        .exits(2)
        .says("certificate")
        .says("PIP_CERT names gone.pem");
}

#[test]
fn a_client_certificate_is_shown() {
    let project = with_certificates().env("SSL_CERT_FILE", "ca.pem");
    let server = project.serve("site", &["index.pem", "index.key", "ca.pem"]);
    let project = project.env("UV_DEFAULT_INDEX", &server.url);
    project.run("lock").exits(2);
    project
        .shell("SSL_CLIENT_CERT=ca.pem $SL lock")
        .exits(2)
        .says("private key");
    project
        .shell("SSL_CLIENT_CERT=me.pem $SL lock; PIP_CLIENT_CERT=me.pem $SL lock --upgrade")
        .exits(0);
}

/// Serves one SOCKS 5 client, which may only ask for a port on loopback.
fn relay(mut client: TcpStream) -> std::io::Result<u64> {
    let mut request = [0; 10];
    client.read_exact(&mut request[..3])?;
    client.write_all(&[5, 0])?;
    client.read_exact(&mut request)?;
    let mut server = TcpStream::connect((
        Ipv4Addr::LOCALHOST,
        u16::from_be_bytes([request[8], request[9]]),
    ))?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
    std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    std::io::copy(&mut server, &mut client)
}

#[test]
fn a_socks_proxy_is_used() {
    let (index, listener) = (broken_pair(), TcpListener::bind("127.0.0.1:0").unwrap());
    let project = Project::new(&index, PAIR).env(
        "ALL_PROXY",
        &format!("socks5://{}", listener.local_addr().unwrap()),
    );
    let (used, uses) = mpsc::channel();
    std::thread::spawn(move || {
        for client in listener
            .incoming()
            .flatten()
            .take_while(|_| used.send(()).is_ok())
        {
            std::thread::spawn(move || relay(client));
        }
    });
    assert_eq!(project.solve(), "sgl-kernel==0.3.21 torch==2.9.1");
    assert!(uses.try_recv().is_ok());
}
