//! Whom to trust, who to be, and which proxy to go through.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::resolver::Resolver;
use crate::base::error::{Error, Result};

/// Each file comes after the name of the setting that names it.
#[derive(Clone, Default)]
pub struct Connection {
    /// Trusted beside the system's.
    pub authorities: Vec<(String, PathBuf)>,
    /// A client certificate with its key.
    pub identity: Option<(String, PathBuf)>,
    /// Hosts, perhaps with a scheme or a port, whose certificates are not checked.
    pub unverified_hosts: Vec<String>,
    /// Without any, the usual variables count.
    pub proxies: Vec<Proxy>,
}

#[derive(Clone)]
pub enum Proxy {
    Http(String),
    Https(String),
}

impl Connection {
    pub(super) fn is_unverified(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let spellings = [
            "*".to_owned(),
            host.to_owned(),
            format!("{host}:{}", url.port_or_known_default().unwrap_or(0)),
        ];
        let is_it = |listed: &String| {
            spellings.iter().any(|own| {
                own.eq_ignore_ascii_case(
                    listed.trim_start_matches("https://").trim_end_matches('/'),
                )
            })
        };
        self.unverified_hosts.iter().any(is_it)
    }

    pub(super) fn build(
        &self,
        timeout: Duration,
        is_unverified: bool,
    ) -> Result<reqwest::blocking::Client> {
        let mut builder = reqwest::blocking::Client::builder()
            .user_agent(concat!("stacklock/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .dns_resolver(Arc::new(Resolver::default()))
            .timeout(timeout)
            .tls_danger_accept_invalid_certs(is_unverified)
            .http2_initial_stream_window_size(4 << 20)
            .http2_initial_connection_window_size(32 << 20);
        // On Linux the verifier reads this variable itself.
        let of_openssl = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from);
        let mut bundles: Vec<&PathBuf> = self
            .authorities
            .iter()
            .map(|(_, path)| path)
            .chain(&of_openssl)
            .collect();
        bundles.retain(|path| !cfg!(target_os = "linux") || Some(*path) != of_openssl.as_ref());
        bundles.dedup();
        for pem in bundles
            .into_iter()
            .filter_map(|path| std::fs::read(path).ok())
        {
            builder = builder
                .tls_certs_merge(reqwest::Certificate::from_pem_bundle(&pem).unwrap_or_default());
        }
        if let Some((setting, path)) = &self.identity {
            builder = builder.identity(identity(path).map_err(|error| error.context(setting))?);
        }
        for proxy in &self.proxies {
            let parsed = match proxy {
                Proxy::Http(address) => reqwest::Proxy::http(address),
                Proxy::Https(address) => reqwest::Proxy::https(address),
            };
            // The address stays out of the message: it may hold a password.
            let parsed = parsed
                .map_err(|_| Error::input("the proxy in uv's or pip's settings is not a URL"))?;
            builder = builder.proxy(parsed.no_proxy(reqwest::NoProxy::from_env()));
        }
        builder.build().map_err(|cause| {
            Error::network(format!("cannot set up HTTPS: {}", root_cause(&cause)))
                .with_hint("install CA certificates, or point SSL_CERT_FILE at a PEM bundle")
        })
    }

    /// A bundle that is missing matters only once a certificate is refused.
    pub(super) fn hint_on_certificates(&self) -> String {
        match self.authorities.iter().find(|(_, path)| !path.is_file()) {
            Some((setting, path)) => {
                format!("{setting} names {}, which is no file", path.display())
            }
            None => {
                "point SSL_CERT_FILE or PIP_CERT at the certificate of your network's authority"
                    .to_owned()
            }
        }
    }
}

fn identity(path: &Path) -> Result<reqwest::Identity> {
    let pem = std::fs::read(path).map_err(|cause| Error::io("read", path, cause))?;
    reqwest::Identity::from_pem(&pem).map_err(|_| {
        Error::input(format!("{} is no client certificate", path.display()))
            .with_hint("it must hold the certificate and its private key, both as PEM")
    })
}

pub(super) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
