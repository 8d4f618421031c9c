//! Requests to a workspace: signed in, patient when throttled, and never redirected.

use super::login::{Identity, Login};
use crate::storage::{Lease, Renewing, is_loopback};
use crate::wording::{printable, without_secrets};
use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;
use url::Url;

/// How long a throttled request is kept up, as in the Databricks SDKs.
const PATIENCE: Duration = Duration::from_secs(300);
/// Tries after a failure that does not say when to come back.
const MOST_TRIES: u32 = 6;
const REQUESTS_AT_ONCE: usize = 12;

pub struct Client {
    http: reqwest::Client,
    host: Url,
    token: Renewing<String>,
    turns: Semaphore,
}

impl Client {
    pub fn new(Login { host, identity }: Login) -> Result<Self> {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("relycheck/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(60));
        let http = if is_loopback(&host) { builder.no_proxy() } else { builder }.build()?;
        let (issuer, url) = (http.clone(), host.join("oidc/v1/token")?);
        let token = Renewing::new(move || sign_in(issuer.clone(), url.clone(), identity.clone()));
        Ok(Self { http, host, token, turns: Semaphore::new(REQUESTS_AT_ONCE) })
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T> {
        self.call(self.http.get(self.url(path)).query(query)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &Value) -> Result<T> {
        self.call(self.http.post(self.url(path)).json(body)).await
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.host.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.clear().extend(path);
        }
        url
    }

    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let _turn = self.turns.acquire().await?;
        let token = self.token.get().await?;
        send(request.bearer_auth(&token), &token).await
    }
}

/// The token of a login, for other services of its workspace.
pub fn bearer_token(login: Login) -> Result<Renewing<String>> {
    Client::new(login).map(|client| client.token)
}

async fn sign_in(http: reqwest::Client, url: Url, identity: Identity) -> Result<Lease<String>> {
    #[derive(Deserialize)]
    struct Issued {
        access_token: String,
        expires_in: u32,
    }
    let (id, secret) = match identity {
        Identity::Token(value) => return Ok(Lease { value, expires: None }),
        Identity::ServicePrincipal { id, secret } => (id, secret),
    };
    let form = [("grant_type", "client_credentials"), ("scope", "all-apis")];
    let request = http.post(url).basic_auth(id, Some(&secret)).form(&form);
    let issued: Issued =
        send(request, &secret).await.context("the service principal cannot sign in")?;
    let expires = Utc::now() + TimeDelta::seconds(issued.expires_in.into());
    Ok(Lease { value: issued.access_token, expires: Some(expires) })
}

struct Reply {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Bytes,
}

async fn send<T: DeserializeOwned>(request: RequestBuilder, secret: &str) -> Result<T> {
    let (started, mut failures) = (Instant::now(), 0);
    let reply = loop {
        let copy = request.try_clone().context("the token has a character that no token has")?;
        let outcome = exchange(copy).await;
        let pause = match &outcome {
            Ok(reply) if matches!(reply.status.as_u16(), 429 | 503) => {
                reply.retry_after.unwrap_or(Duration::from_secs(1))
            }
            Ok(reply) if !reply.status.is_server_error() => break outcome?,
            _ => {
                failures += 1;
                Duration::from_millis(100 << failures)
            }
        };
        if failures == MOST_TRIES || started.elapsed().saturating_add(pause) > PATIENCE {
            break outcome.context("the workspace cannot be reached")?;
        }
        tokio::time::sleep(pause.max(Duration::from_millis(100))).await;
    };
    if !reply.status.is_success() {
        bail!(refusal(&reply, secret));
    }
    // The parser's own message would quote the reply, which can hold credentials.
    serde_json::from_slice(&reply.body).map_err(|error| {
        anyhow!("the reply is not what Unity Catalog sends (at character {})", error.column())
    })
}

async fn exchange(request: RequestBuilder) -> reqwest::Result<Reply> {
    let response = request.send().await?;
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
    let (status, retry_after) = (response.status(), retry_after.and_then(delay));
    Ok(Reply { status, retry_after, body: response.bytes().await? })
}

/// Retry-After is a number of seconds, or a date.
fn delay(header: &str) -> Option<Duration> {
    header.trim().parse().map(Duration::from_secs).ok().or_else(|| {
        let date = DateTime::parse_from_rfc2822(header).ok()?;
        Some((date.to_utc() - Utc::now()).to_std().unwrap_or_default())
    })
}

fn refusal(Reply { status, body, .. }: &Reply, secret: &str) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let said = ["message", "error_description", "error"].iter().find_map(|key| body[key].as_str());
    let said = said.map_or_else(String::new, |text| {
        let text = text.replace(secret, "***");
        format!(" ({})", printable(without_secrets(&text).trim_end_matches('.')))
    });
    let advice = match status.as_u16() {
        300..=399 => {
            "; redirects are not followed, so give the workspace's own address as the host"
        }
        401 => "; check that the credentials are current and are for this workspace",
        _ => "",
    };
    format!("the workspace answered {status}{said}{advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let seconds = |header| delay(header).map(|pause| pause.as_secs());
        let headers = ["7", "Sun, 06 Nov 1994 08:49:37 GMT", "soon"];
        assert_eq!(headers.map(seconds), [Some(7), Some(0), None]);
    }
}
