//! Credentials that expire, and are fetched again before they do.

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use object_store::azure::AzureCredential;
use object_store::gcp::GcpCredential;
use percent_encoding::percent_decode_str;
use std::sync::Arc;
use tokio::sync::Mutex;

/// Longer than a request is retried for, since retries keep their signature.
const MARGIN: TimeDelta = TimeDelta::minutes(5);
/// Spares the issuer when it refuses, or when this machine's clock is ahead of its own.
const SHORTEST_USE: TimeDelta = TimeDelta::seconds(1);

#[derive(Clone)]
pub enum Credential {
    Aws { key_id: String, secret_key: String, token: Option<String> },
    AzureSas(String),
    Bearer(String),
}

/// Access to a bucket from elsewhere than the environment.
pub type Grant = Arc<Renewing<Credential>>;

pub struct Lease<T> {
    pub value: T,
    pub expires: Option<DateTime<Utc>>,
}

pub struct Renewing<T> {
    fetch: Box<dyn Fn() -> BoxFuture<'static, Result<Lease<T>>> + Send + Sync>,
    current: Mutex<Option<Held<T>>>,
}

struct Held<T> {
    outcome: Result<T, String>,
    until: DateTime<Utc>,
}

impl<T: Clone> Renewing<T> {
    pub fn new<F>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Lease<T>>> + Send + 'static,
    {
        Self { fetch: Box::new(move || fetch().boxed()), current: Mutex::default() }
    }

    pub async fn get(&self) -> Result<T> {
        let mut current = self.current.lock().await;
        let held = match current.take().filter(|held| Utc::now() < held.until) {
            Some(held) => held,
            None => match (self.fetch)().await {
                Ok(Lease { value, expires }) => {
                    Held { outcome: Ok(value), until: renewal(Utc::now(), expires) }
                }
                Err(error) => {
                    Held { outcome: Err(format!("{error:#}")), until: Utc::now() + SHORTEST_USE }
                }
            },
        };
        current.insert(held).outcome.clone().map_err(|message| anyhow!(message))
    }
}

fn renewal(now: DateTime<Utc>, expires: Option<DateTime<Utc>>) -> DateTime<Utc> {
    let Some(expires) = expires else { return DateTime::<Utc>::MAX_UTC };
    let life = expires - now;
    now + (life - MARGIN.min(life / 2)).max(SHORTEST_USE)
}

/// A grant in the form that one cloud's client takes.
pub struct Provider<C> {
    grant: Grant,
    convert: fn(Credential) -> Option<C>,
}

pub fn for_aws(grant: Grant) -> Arc<Provider<AwsCredential>> {
    let convert = |credential| match credential {
        Credential::Aws { key_id, secret_key, token } => {
            Some(AwsCredential { key_id, secret_key, token })
        }
        _ => None,
    };
    Arc::new(Provider { grant, convert })
}

pub fn for_azure(grant: Grant) -> Arc<Provider<AzureCredential>> {
    let convert = |credential| match credential {
        Credential::AzureSas(query) => {
            let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let pairs = query.trim_start_matches('?').split('&');
            let pairs = pairs.filter_map(|pair| pair.split_once('='));
            Some(AzureCredential::SASToken(pairs.map(|(k, v)| (decode(k), decode(v))).collect()))
        }
        Credential::Bearer(token) => Some(AzureCredential::BearerToken(token)),
        Credential::Aws { .. } => None,
    };
    Arc::new(Provider { grant, convert })
}

pub fn for_google(grant: Grant) -> Arc<Provider<GcpCredential>> {
    let convert = |credential| match credential {
        Credential::Bearer(bearer) => Some(GcpCredential { bearer }),
        _ => None,
    };
    Arc::new(Provider { grant, convert })
}

#[async_trait]
impl<C: Send + Sync> CredentialProvider for Provider<C> {
    type Credential = C;

    async fn get_credential(&self) -> object_store::Result<Arc<C>> {
        let failure = |message: String| object_store::Error::Generic {
            store: "credentials",
            source: message.into(),
        };
        let credential = self.grant.get().await.map_err(|error| failure(error.to_string()))?;
        let converted = (self.convert)(credential).map(Arc::new);
        converted.ok_or_else(|| failure("its credentials are for another cloud".into()))
    }
}

impl<C> std::fmt::Debug for Provider<C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Provider")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renewal_comes_five_minutes_or_half_a_life_early() {
        let now = Utc::now();
        let after = |life| (renewal(now, Some(now + TimeDelta::seconds(life))) - now).num_seconds();
        assert_eq!([3600, 60, -10].map(after), [3300, 30, 1]);
    }
}
