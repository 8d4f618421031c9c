//! Which workspace to ask and as whom, found where the Databricks tools find it.

use crate::storage::profiles::{Profile, Profiles};
use crate::storage::{self, is_loopback};
use anyhow::{Context, Result, bail, ensure};
use url::Url;

const ADVICE: &str = "set DATABRICKS_HOST with DATABRICKS_TOKEN, or with DATABRICKS_CLIENT_ID and \
                      DATABRICKS_CLIENT_SECRET, or put the same in a profile of ~/.databrickscfg";

pub struct Login {
    pub host: Url,
    pub identity: Identity,
}

#[derive(Clone)]
pub enum Identity {
    Token(String),
    ServicePrincipal { id: String, secret: String },
}

impl Login {
    pub fn of_this_user() -> Result<Self> {
        let profiles = || storage::profiles::read("DATABRICKS_CONFIG_FILE", ".databrickscfg");
        Self::find(storage::variable, profiles)
    }

    /// A host and a secret always come from the same place: the environment, or one profile.
    pub fn find(
        variable: impl Fn(&str) -> Option<String>,
        profiles: impl FnOnce() -> Result<Profiles>,
    ) -> Result<Self> {
        let setting = |key: &str| {
            let value = variable(&format!("DATABRICKS_{}", key.to_uppercase()))?;
            Some((key.to_owned(), value.trim().to_owned()))
        };
        let keys = ["host", "token", "client_id", "client_secret", "auth_type"];
        let environment: Profile = keys.into_iter().filter_map(setting).collect();
        let host = environment.get("host").map(|host| workspace(host)).transpose()?;
        let has_secret =
            ["token", "client_secret"].iter().any(|key| environment.contains_key(*key));
        let name = match (variable("DATABRICKS_CONFIG_PROFILE"), &host) {
            (Some(name), _) => name,
            (None, _) if has_secret => return Self::of(&environment, "the environment"),
            (None, None) => "DEFAULT".to_owned(),
            (None, Some(host)) => return Self::for_host(host, &profiles()?),
        };
        let profiles = profiles()?;
        let profile = profiles.get(&name);
        let profile =
            profile.with_context(|| format!("there is no Databricks profile {name}; {ADVICE}"))?;
        let login = Self::of(profile, &format!("the profile {name}"))?;
        ensure!(
            host.is_none_or(|host| host == login.host),
            "DATABRICKS_HOST is not the host of the profile {name}; unset one of them"
        );
        Ok(login)
    }

    fn for_host(host: &Url, profiles: &Profiles) -> Result<Self> {
        let logins = profiles.values().filter_map(|profile| Self::of(profile, "").ok());
        let mut logins = logins.filter(|login| login.host == *host);
        let only = logins.next().with_context(|| format!("{host} has no credentials; {ADVICE}"))?;
        ensure!(
            logins.next().is_none(),
            "several profiles are for {host}; choose one with DATABRICKS_CONFIG_PROFILE"
        );
        Ok(only)
    }

    fn of(settings: &Profile, place: &str) -> Result<Self> {
        let get = |key: &str| settings.get(key).cloned();
        let host = get("host").with_context(|| format!("{place} has no host; {ADVICE}"))?;
        let token = get("token").map(Identity::Token);
        let principal = get("client_id").zip(get("client_secret"));
        let principal = principal.map(|(id, secret)| Identity::ServicePrincipal { id, secret });
        let identity = match (get("auth_type").as_deref(), token, principal) {
            (Some("pat"), Some(identity), _) | (Some("oauth-m2m"), _, Some(identity)) => identity,
            (_, Some(_), Some(_)) => bail!(
                "{place} has both a token and a service principal; \
                 choose with DATABRICKS_AUTH_TYPE or auth_type, `pat` or `oauth-m2m`"
            ),
            (_, Some(identity), None) | (_, None, Some(identity)) => identity,
            (_, None, None) => bail!("{place} has no token or service principal; {ADVICE}"),
        };
        Ok(Self { host: workspace(&host)?, identity })
    }
}

/// People paste the address from a browser, with a path and `?o=` after it.
fn workspace(written: &str) -> Result<Url> {
    let scheme = if written.contains("://") { "" } else { "https://" };
    let origin = Url::parse(&format!("{scheme}{written}")).map(|url| url.origin());
    let url = origin.and_then(|origin| Url::parse(&origin.ascii_serialization()));
    let url = url.ok().context("the Databricks host is not a host name or an https:// address")?;
    ensure!(
        url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url),
        "{url} would get the token unencrypted; use https://"
    );
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROFILES: &str = "; comment\r\n[DEFAULT]\r\nhost = a.test/?o=1\r\ntoken = ta\r\n\
        [ci]\nhost=https://b.test\nclient_id=id\nclient_secret=sb\n[hostless]\ntoken=tc";

    fn login(variables: &[(&str, &str)]) -> String {
        let variable = |name: &str| {
            let mut named = variables.iter().filter(|(key, _)| format!("DATABRICKS_{key}") == name);
            named.next().map(|(_, value)| value.to_string())
        };
        match Login::find(variable, || Ok(crate::storage::profiles::parse(PROFILES))) {
            Ok(Login { host, identity: Identity::Token(secret) })
            | Ok(Login { host, identity: Identity::ServicePrincipal { secret, .. } }) => {
                format!("{host} {secret}")
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_environment_or_one_profile_gives_the_login() {
        assert_eq!(login(&[]), "https://a.test/ ta");
        assert_eq!(login(&[("CONFIG_PROFILE", "ci")]), "https://b.test/ sb");
        assert_eq!(login(&[("HOST", "b.test")]), "https://b.test/ sb");
        assert_eq!(login(&[("HOST", "c.test"), ("TOKEN", "t\n")]), "https://c.test/ t");
    }

    #[test]
    fn a_secret_never_goes_to_a_host_from_elsewhere() {
        assert!(login(&[("HOST", "c.test")]).contains("has no credentials"));
        assert!(login(&[("TOKEN", "t")]).starts_with("the environment has no host"));
        assert!(login(&[("HOST", "c.test"), ("CONFIG_PROFILE", "ci")]).contains("is not the host"));
        assert!(login(&[("HOST", "c.test"), ("CONFIG_PROFILE", "hostless")]).contains("no host"));
    }

    #[test]
    fn plain_http_is_only_for_loopback() {
        let at = |host| login(&[("HOST", host), ("TOKEN", "t")]);
        assert_eq!(at("http://127.0.0.1:8080"), "http://127.0.0.1:8080/ t");
        assert!(at("http://localhost.test").contains("unencrypted"));
        assert!(at("http://localhost@c.test").contains("unencrypted"));
    }
}
