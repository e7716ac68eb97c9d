//! One of the two things that are compared, and where it goes in a run's configuration.

use std::path::Path;

use diffwarden_config::pack::{self, MANIFEST};
use diffwarden_config::{self as config, ConfigFile, ConfigOptions, PackEntry};
use diffwarden_support::failure::{At, Result};
use diffwarden_support::files;

#[derive(Clone, Copy)]
pub enum Role {
    Configuration,
    Org,
    Pack,
}

impl Role {
    pub fn of(paths: [&Path; 2]) -> Self {
        let is_pack = |path: &&Path| {
            path.ends_with(MANIFEST)
                || path.is_dir()
                || path.extension().is_some_and(|end| !end.eq_ignore_ascii_case("toml"))
        };
        let is_orgs = |path: &&Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let text = files::read_text(path, 16 * files::MIB).unwrap_or_default();
            name.split(|letter: char| !letter.is_alphabetic()).any(|word| word == "org")
                || text.lines().any(|line| line.trim().starts_with("[org]"))
        };
        match () {
            () if paths.iter().any(is_pack) => Self::Pack,
            () if paths.iter().any(is_orgs) => Self::Org,
            () => Self::Configuration,
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Configuration => "repository's new configuration",
            Self::Org => "org's new configuration",
            Self::Pack => "new pack",
        }
    }

    /// Puts the file at `path` in its place. A plan that is no record has only the configuration that `-c` names.
    pub fn configure(self, path: &Path, options: &ConfigOptions, recorded: Option<ConfigFile>) -> Result<ConfigFile> {
        let of_repository = || match &options.file {
            Some(given) => ConfigFile::read(given, config::Role::Repository),
            None => Ok(recorded.unwrap_or_default()),
        };
        match self {
            Self::Configuration => options.under_the_org(ConfigFile::read(path, config::Role::Repository)?),
            Self::Org => {
                let mut file = of_repository()?;
                file.org = Some(Box::new(ConfigFile::read(path, config::Role::Org)?));
                Ok(file)
            }
            Self::Pack => {
                let mut file = options.under_the_org(of_repository()?)?;
                let pack = path.parent().filter(|_| path.ends_with(MANIFEST)).unwrap_or(path);
                let source = Path::new(".").join(pack).canonicalize().map_err(files::unreadable).at(path.display())?;
                let name = pack::name_at(&source).at(path.display())?;
                let entry =
                    PackEntry { source: source.display().to_string(), has_every_grant: true, ..PackEntry::default() };
                // A pack that is being worked on has no signature yet.
                file.org.iter_mut().for_each(|org| org.contents.trusted_keys.clear());
                file.contents.trusted_keys.clear();
                let of_org =
                    file.org.as_mut().map(|org| &mut org.contents.packs).filter(|packs| packs.contains_key(&name));
                of_org.unwrap_or(&mut file.contents.packs).insert(name, entry);
                Ok(file)
            }
        }
    }
}
