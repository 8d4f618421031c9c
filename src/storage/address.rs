//! The start of an object's URL: which cloud, account and bucket.

use anyhow::{Context, Result, ensure};
use std::fmt;
use url::{Host, Url};

const AZURE_DOMAINS: [&str; 4] =
    ["core.windows.net", "core.usgovcloudapi.net", "core.chinacloudapi.cn", "fabric.microsoft.com"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cloud {
    Aws,
    Azure,
    Google,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub cloud: Cloud,
    pub bucket: String,
    /// The account's host, where the URL has the form `bucket@host`.
    pub host: Option<String>,
    scheme: String,
}

/// The scheme of a URL. One letter is a Windows drive.
pub fn scheme(text: &str) -> Option<&str> {
    let (scheme, _) = text.split_once(":/")?;
    let is_name = scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-".contains(c));
    (is_name && scheme.len() > 1).then_some(scheme)
}

pub fn is_cloud_url(text: &str) -> bool {
    scheme(text).and_then(Cloud::of).is_some()
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        other => other == Some(Host::Domain("localhost")),
    }
}

impl Cloud {
    fn of(scheme: &str) -> Option<Self> {
        match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" | "s3n" | "r2" => Some(Self::Aws),
            "abfss" | "abfs" | "az" => Some(Self::Azure),
            "gs" => Some(Self::Google),
            _ => None,
        }
    }
}

impl Address {
    /// The address, and the key that follows it. As in the clouds' own tools, a key is literal.
    pub fn split(url: &str) -> Result<(Self, &str)> {
        let scheme = scheme(url).unwrap_or_default();
        let cloud = Cloud::of(scheme).with_context(|| {
            format!(
                "{scheme}: locations cannot be read; use s3://, abfss://, gs:// or a local copy"
            )
        })?;
        let rest = url[scheme.len()..].strip_prefix("://").unwrap_or_default();
        let (authority, key) = rest.split_once('/').unwrap_or((rest, ""));
        let (bucket, host) = match authority.split_once('@') {
            Some((bucket, host)) => (bucket, Some(host.to_ascii_lowercase())),
            None => (authority, None),
        };
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
        };
        ensure!(is_name(bucket) && host.as_deref().is_none_or(is_name), "{url} names no bucket");
        let address =
            Self { cloud, bucket: bucket.to_owned(), host, scheme: scheme.to_ascii_lowercase() };
        ensure!(address.has_known_host(), "the host of {url} is not one of that cloud's");
        Ok((address, key))
    }

    /// Credentials are sent to the host, so a URL cannot name just any.
    fn has_known_host(&self) -> bool {
        match (&self.host, self.cloud) {
            (None, _) => self.scheme != "r2",
            (Some(_), Cloud::Azure) => self.azure_account().is_some(),
            (Some(host), _) => self.scheme == "r2" && host.ends_with(".r2.cloudflarestorage.com"),
        }
    }

    /// The storage account, and the domain that it is in.
    pub fn azure_account(&self) -> Option<(&str, &str)> {
        let (account, rest) = self.host.as_ref()?.split_once('.')?;
        let domain = rest.strip_prefix("dfs.").or(rest.strip_prefix("blob."))?;
        AZURE_DOMAINS.contains(&domain).then_some((account, domain))
    }

    /// Whether the two differ at most in their scheme's spelling.
    pub fn is_same_bucket(&self, other: &Self) -> bool {
        (self.cloud, &self.bucket, &self.host) == (other.cloud, &other.bucket, &other.host)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.bucket)?;
        self.host.iter().try_for_each(|host| write!(f, "@{host}"))
    }
}
