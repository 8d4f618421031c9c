//! S3 and the stores that speak its protocol, configured as the AWS tools are.

use super::address::Address;
use super::profiles::{self, Profile};
use super::{Credential, Grant, Lease, Renewing, credentials, http, variable, wait};
use anyhow::{Context, Result, ensure};
use chrono::DateTime;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey, resolve_bucket_region};
use object_store::{ClientConfigKey, ClientOptions};
use parking_lot::Mutex;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::Arc;

/// Where one of these is set, the environment has credentials of its own.
const CREDENTIAL_VARIABLES: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE"];
/// Settings of a profile whose credentials only the AWS CLI can work out.
const CLI_SETTINGS: [&str; 5] =
    ["role_arn", "sso_session", "sso_start_url", "credential_process", "login_session"];

pub fn connect(address: &Address, grant: Option<Grant>) -> Result<AmazonS3> {
    let mut builder = AmazonS3Builder::new();
    for (key, value) in super::bucket::settings("AWS_") {
        builder = builder.with_config(key, value);
    }
    let has_credentials =
        grant.is_some() || CREDENTIAL_VARIABLES.iter().any(|name| variable(name).is_some());
    let name = variable("AWS_PROFILE");
    let profile = profile(name.as_deref().unwrap_or("default"))?;
    if let Some(name) = name.filter(|_| !has_credentials) {
        ensure!(!profile.is_empty(), "AWS_PROFILE is `{name}`, and there is no such profile");
    }
    // A profile's endpoint goes with its own credentials only.
    let own_endpoint = profile.get("endpoint_url").filter(|_| !has_credentials).cloned();
    let endpoint = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
        .iter()
        .find_map(|key| builder.get_config_value(key))
        .or(own_endpoint)
        .or(address.host.as_ref().map(|host| format!("https://{host}")));
    let region = variable("AWS_REGION")
        .or_else(|| endpoint.is_none().then(|| region_of(&address.bucket))?)
        .or(variable("AWS_DEFAULT_REGION"))
        .or(profile.get("region").cloned());
    if let Some(region) = address.host.as_ref().map(|_| "auto".to_owned()).or(region) {
        builder = builder.with_region(region);
    }
    if let Some(endpoint) = endpoint {
        let allow_http = AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp);
        let is_plain = endpoint.starts_with("http://");
        builder = builder.with_config(allow_http, is_plain.to_string()).with_endpoint(endpoint);
    }
    if let Some(grant) = grant.or_else(|| grant_of(&profile).filter(|_| !has_credentials)) {
        builder = builder.with_credentials(credentials::for_aws(grant));
    }
    let builder = builder.with_retry(http::retries()).with_http_connector(http::Connector);
    builder.with_bucket_name(&address.bucket).build().map_err(http::explain)
}

fn profile(name: &str) -> Result<Profile> {
    let mut config = profiles::read("AWS_CONFIG_FILE", ".aws/config")?;
    let mut keys = profiles::read("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")?;
    let sections = [config.swap_remove(name), config.swap_remove(&format!("profile {name}"))];
    Ok(sections.into_iter().chain([keys.swap_remove(name)]).flatten().flatten().collect())
}

/// S3 tells anyone which region a bucket is in.
fn region_of(bucket: &str) -> Option<String> {
    static REGIONS: Mutex<BTreeMap<String, Option<String>>> = Mutex::new(BTreeMap::new());
    let name = bucket.to_owned();
    let ask = async move { Ok(resolve_bucket_region(&name, &ClientOptions::new()).await?) };
    REGIONS.lock().entry(bucket.to_owned()).or_insert_with(|| wait(ask).ok()).clone()
}

fn grant_of(profile: &Profile) -> Option<Grant> {
    if CLI_SETTINGS.iter().any(|setting| profile.contains_key(*setting)) {
        let export = || async { tokio::task::spawn_blocking(export_from_cli).await? };
        return Some(Arc::new(Renewing::new(export)));
    }
    let keys = Credential::Aws {
        key_id: profile.get("aws_access_key_id")?.clone(),
        secret_key: profile.get("aws_secret_access_key")?.clone(),
        token: profile.get("aws_session_token").cloned(),
    };
    let lease = move || std::future::ready(Ok(Lease { value: keys.clone(), expires: None }));
    Some(Arc::new(Renewing::new(lease)))
}

fn export_from_cli() -> Result<Lease<Credential>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Exported {
        access_key_id: String,
        secret_access_key: String,
        session_token: Option<String>,
        expiration: Option<String>,
    }
    let arguments = ["configure", "export-credentials", "--format", "process"];
    let output = Command::new("aws").args(arguments).stdin(Stdio::null()).output();
    let output = output.context("the AWS profile needs the AWS CLI, which cannot be run")?;
    let exported: Exported = serde_json::from_slice(&output.stdout).ok().context(
        "`aws configure export-credentials` gave no credentials; sign in, as with `aws sso login`",
    )?;
    let expires =
        exported.expiration.map(|time| DateTime::parse_from_rfc3339(&time)).transpose()?;
    let value = Credential::Aws {
        key_id: exported.access_key_id,
        secret_key: exported.secret_access_key,
        token: exported.session_token,
    };
    Ok(Lease { value, expires: expires.map(|time| time.to_utc()) })
}
