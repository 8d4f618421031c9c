//! Azure Data Lake and Blob Storage, configured as the Azure tools are.

use super::address::Address;
use super::{Grant, credentials, http, variable};
use anyhow::{Context, Result, ensure};
use object_store::ClientConfigKey;
use object_store::azure::{AzureConfigKey as Key, MicrosoftAzure, MicrosoftAzureBuilder};
use std::collections::HashMap;

type Settings = HashMap<Key, String>;

pub fn connect(address: &Address, grant: Option<Grant>) -> Result<MicrosoftAzure> {
    let mut settings = environment();
    if grant.is_some() {
        // The library would use the emulator's key instead of the grant.
        let ambient = [Key::AccessKey, Key::SasKey, Key::UseEmulator];
        settings.retain(|key, _| !ambient.contains(key));
    }
    choose_account(address, &mut settings)?;
    if settings.get(&Key::Endpoint).is_some_and(|endpoint| endpoint.starts_with("http://")) {
        settings.insert(Key::Client(ClientConfigKey::AllowHttp), "true".into());
    }
    // The library tries the CLI after all other settings, and before a managed identity.
    settings.entry(Key::UseAzureCli).or_insert_with(|| is_signed_in_with_cli().to_string());
    let mut builder = MicrosoftAzureBuilder::new();
    for (key, value) in settings {
        builder = builder.with_config(key, value);
    }
    if let Some(grant) = grant {
        builder = builder.with_credentials(credentials::for_azure(grant));
    }
    let builder = builder.with_retry(http::retries()).with_http_connector(http::Connector);
    builder.with_container_name(&address.bucket).build().map_err(http::explain)
}

/// The library's own variables, over those that the Azure CLI reads.
fn environment() -> Settings {
    let others = [
        ("AZURE_STORAGE_ACCOUNT", Key::AccountName),
        ("AZURE_STORAGE_KEY", Key::AccessKey),
        ("IDENTITY_ENDPOINT", Key::MsiEndpoint),
    ];
    let mut settings =
        connection_string(&variable("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default());
    settings.extend(others.into_iter().filter_map(|(name, key)| Some((key, variable(name)?))));
    settings.extend(super::bucket::settings::<Key>("AZURE_"));
    settings
}

fn connection_string(text: &str) -> Settings {
    let setting = |pair: &str| {
        let (name, value) = pair.trim().split_once('=')?;
        let key = match name.to_ascii_lowercase().as_str() {
            "accountname" => Key::AccountName,
            "accountkey" => Key::AccessKey,
            "sharedaccesssignature" => Key::SasKey,
            "blobendpoint" => Key::Endpoint,
            "usedevelopmentstorage" => Key::UseEmulator,
            _ => return None,
        };
        Some((key, value.to_owned()))
    };
    text.split(';').filter_map(setting).collect()
}

/// A key, signature or endpoint that is set beside one account is never used for another.
fn choose_account(address: &Address, settings: &mut Settings) -> Result<()> {
    let Some((account, domain)) = address.azure_account() else {
        let named = settings.get(&Key::AccountName).or(settings.get(&Key::UseEmulator));
        return named.map(drop).with_context(|| {
            format!(
                "{address} names no storage account; write \
                 abfss://CONTAINER@ACCOUNT.dfs.core.windows.net or set AZURE_STORAGE_ACCOUNT_NAME"
            )
        });
    };
    if let Some(configured) = settings.insert(Key::AccountName, account.to_owned())
        && !configured.eq_ignore_ascii_case(account)
    {
        ensure!(
            !settings.contains_key(&Key::AccessKey) && !settings.contains_key(&Key::SasKey),
            "the key or SAS token in the environment is for the storage account {configured}, \
             not {account}"
        );
        settings.remove(&Key::Endpoint);
    }
    settings.entry(Key::Endpoint).or_insert_with(|| format!("https://{account}.blob.{domain}"));
    Ok(())
}

fn is_signed_in_with_cli() -> bool {
    let at_home = || Some(std::env::home_dir()?.join(".azure"));
    let folder = variable("AZURE_CONFIG_DIR").map(Into::into).or_else(at_home);
    let caches = ["msal_token_cache.json", "msal_token_cache.bin"];
    folder.is_some_and(|folder| caches.iter().any(|name| folder.join(name).exists()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(url: &str, configured: &str) -> Result<String> {
        let mut settings = connection_string(configured);
        choose_account(&Address::split(url)?.0, &mut settings)?;
        Ok(settings[&Key::Endpoint].clone())
    }

    #[test]
    fn settings_stay_with_their_own_account() {
        let url = "abfss://lake@one.dfs.core.usgovcloudapi.net/t";
        let usual = "https://one.blob.core.usgovcloudapi.net";
        assert_eq!(endpoint(url, "AccountName=one;AccountKey=a2V5==").unwrap(), usual);
        assert_eq!(endpoint(url, "AccountName=two;BlobEndpoint=http://localhost").unwrap(), usual);
        let refusal = endpoint(url, "AccountName=two;SharedAccessSignature=sig=x").unwrap_err();
        assert!(refusal.to_string().ends_with("for the storage account two, not one"));
        assert!(
            endpoint("az://lake/t", "").unwrap_err().to_string().contains("no storage account")
        );
    }
}
