//! The INI files in which the AWS and Databricks tools keep their profiles.

use super::variable;
use anyhow::{Context, Result};
use indexmap::IndexMap;
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;

pub type Profile = HashMap<String, String>;
pub type Profiles = IndexMap<String, Profile>;

/// The file that `variable_name` names, or else `default` in the home folder. It need not exist.
pub fn read(variable_name: &str, default: &str) -> Result<Profiles> {
    let at_home = |name: &str| Some(std::env::home_dir()?.join(name));
    let path = match variable(variable_name) {
        Some(path) => path.strip_prefix("~/").map_or(Some(PathBuf::from(&path)), at_home),
        None => at_home(default),
    };
    let Some(path) = path else { return Ok(Profiles::new()) };
    match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Profiles::new()),
        read => {
            let bytes = read.with_context(|| format!("cannot read {}", path.display()))?;
            Ok(parse(&encoding_rs::UTF_8.decode(&bytes).0))
        }
    }
}

pub fn parse(text: &str) -> Profiles {
    let (mut profiles, mut current) = (Profiles::new(), None);
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            current = Some(profiles.entry(name.trim().to_owned()).or_default());
        } else if let (Some(profile), Some((key, value))) = (&mut current, line.split_once('='))
            && !value.trim().is_empty()
        {
            profile.insert(key.trim().to_ascii_lowercase(), value.trim().to_owned());
        }
    }
    profiles
}
