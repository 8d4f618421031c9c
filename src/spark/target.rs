//! What a declared table stands for on a cluster: a name in its catalog, or a path.

use crate::declare::unity;
use crate::schema::{Table, TableName};
use crate::storage::{Place, scheme};
use crate::table::Locator;
use anyhow::{Result, bail};

pub enum Target {
    /// With the files to read instead, if the catalog has no such table.
    Name(TableName, Option<Box<Target>>),
    /// Files on this machine, which the cluster must see under the same path.
    Seen(Place),
    /// A URL, or a path that only the cluster has.
    Unseen(String),
}

impl Target {
    pub fn of(table: &Table, locator: &Locator) -> Result<Self> {
        if let Some(name) = unity::table_of(table) {
            return Ok(Self::Name(name?, None));
        }
        let location = &table.location;
        let path = location.full_path().filter(|_| !table.location_is_default);
        let found = || locator.locate(table).map(Self::at);
        match (path, &location.problem) {
            (Some(_), Some(problem)) => bail!("{problem}"),
            (Some(path), None) => match path.to_string_lossy() {
                url if scheme(&url).is_some_and(|scheme| scheme != "file") => {
                    Ok(Self::Unseen(url.into_owned()))
                }
                _ => found(),
            },
            (None, _) if locator.has_data_folder() => found(),
            (None, _) => Ok(Self::Name(table.name.clone(), found().ok().map(Box::new))),
        }
    }

    pub(super) fn at(place: Place) -> Self {
        let exists = |place: &Place| crate::table::before_wildcards(place)?.exists();
        match place.local() {
            None => Self::Unseen(place.to_string()),
            Some(_) if exists(&place).unwrap_or(false) => Self::Seen(place),
            Some(_) => Self::Unseen(place.absolute().to_string()),
        }
    }

    pub fn seen(&self) -> Option<&Place> {
        if let Self::Seen(place) = self { Some(place) } else { None }
    }
}
