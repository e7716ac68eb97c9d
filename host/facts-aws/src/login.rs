//! How the AWS provider was told to log in, in either engine's spelling.

use std::collections::BTreeMap;

use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use diffwarden_core::fact_source::ProviderSettings;
use diffwarden_core::path::snake_case;
use diffwarden_core::value::Value;

use super::Identity;

const SERVICES: [&str; 3] = ["autoscaling", "eks", "sts"];
/// The settings that hold no credentials.
const SAVED: [&str; 6] =
    ["assume_role", "assume_roles", "endpoints", "profile", "shared_config_files", "shared_credentials_files"];

/// The variables that choose an account. Each is the start of a name.
const CHOOSE_AN_ACCOUNT: [&str; 9] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_CONFIG_FILE",
    "AWS_CONTAINER_",
    "AWS_EC2_METADATA_SERVICE_",
    "AWS_PROFILE",
    "AWS_ROLE_ARN",
    "AWS_SESSION_TOKEN",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_",
];

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Login {
    /// A wrapper around the engine chooses the account, so our own default credentials may be another's.
    pub chosen_by_wrapper: bool,
    pub keys: Option<Keys>,
    pub profile: Option<String>,
    config_files: Vec<String>,
    credentials_files: Vec<String>,
    /// Each is assumed with the one before it.
    pub roles: Vec<Role>,
    pub endpoints: BTreeMap<&'static str, String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Role {
    pub arn: String,
    pub external_id: Option<String>,
    pub session_name: Option<String>,
}

/// Pulumi passes a provider's nested settings as JSON in a text.
fn setting(block: &Value, name: &str) -> Value {
    let found = block.entries().iter().find(|(key, _)| snake_case(key) == name);
    found.map(|(_, value)| value.embedded_json().unwrap_or_else(|| value.clone())).unwrap_or_default()
}

fn text(block: &Value, name: &str) -> Option<String> {
    setting(block, name).as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The elements of a list, or a lone block.
fn all(block: &Value, name: &str) -> Vec<Value> {
    match setting(block, name) {
        lone @ Value::Map(_) => vec![lone],
        list => list.items().to_vec(),
    }
}

pub fn settings_to_save(provider: &ProviderSettings) -> Value {
    let settings = if provider.are_received { provider.values.revealed() } else { Value::Null };
    let saved = SAVED.into_iter().map(|name| (name, setting(&settings, name)));
    saved.filter(|(_, value)| !value.is_empty() && !value.holds_unknown()).collect()
}

impl From<&Identity> for Login {
    fn from(Identity { profile, role_arn, external_id }: &Identity) -> Self {
        let role = |arn: &String| Role { arn: arn.clone(), external_id: external_id.clone(), session_name: None };
        Self { profile: profile.clone(), roles: role_arn.iter().map(role).collect(), ..Self::default() }
    }
}

impl Login {
    pub fn of(provider: &ProviderSettings) -> Self {
        let configured = Self::configured(provider);
        provider.environment.iter().fold(configured, |login, variables| login.under(variables))
    }

    /// Fills in what the provider's settings leave open from the variables that the engine gave it.
    fn under(mut self, variables: &BTreeMap<String, String>) -> Self {
        let variable = |name: &str| variables.get(name).filter(|value| !value.is_empty()).cloned();
        for service in SERVICES {
            let own = format!("AWS_ENDPOINT_URL_{}", service.replace("autoscaling", "auto_scaling").to_uppercase());
            if let Some(url) = variable(&own).or_else(|| variable("AWS_ENDPOINT_URL")) {
                self.endpoints.entry(service).or_insert(url);
            }
        }
        let ours = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let mut names = ours.chain(variables.keys().cloned());
        self.chosen_by_wrapper = names.any(|name| {
            CHOOSE_AN_ACCOUNT.iter().any(|start| name.starts_with(start))
                && std::env::var(&name).ok().as_ref() != variables.get(&name)
        });
        if !self.chosen_by_wrapper || self.keys.is_some() {
            return self;
        }
        let keys =
            variable("AWS_ACCESS_KEY_ID").zip(variable("AWS_SECRET_ACCESS_KEY")).filter(|_| self.profile.is_none());
        self.keys = keys.map(|(id, secret)| Keys { id, secret, token: variable("AWS_SESSION_TOKEN") });
        self.profile = self.profile.or_else(|| variable("AWS_PROFILE")).or_else(|| Some("default".to_owned()));
        for (files, name, usual) in [
            (&mut self.config_files, "AWS_CONFIG_FILE", "~/.aws/config"),
            (&mut self.credentials_files, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
        ] {
            if files.is_empty() {
                files.push(variable(name).unwrap_or_else(|| usual.to_owned()));
            }
        }
        self
    }

    fn configured(provider: &ProviderSettings) -> Self {
        let settings = provider.values.revealed();
        let role = |block: &Value| {
            let (external_id, session_name) = (text(block, "external_id"), text(block, "session_name"));
            Some(Role { arn: text(block, "role_arn")?, external_id, session_name })
        };
        let roles =
            [all(&settings, "assume_role"), all(&settings, "assume_roles")].concat().iter().filter_map(role).collect();
        let shown = Self { profile: text(&settings, "profile"), roles, ..Self::default() };
        // A plan may come from anyone, so it does not get to say where credentials are read from or sent.
        if !provider.are_received {
            return shown;
        }
        let keys = text(&settings, "access_key").zip(text(&settings, "secret_key"));
        let paths =
            |name| all(&settings, name).iter().filter_map(|path| Some(path.as_str()?.to_owned())).collect::<Vec<_>>();
        let (config_files, credentials_files) = (paths("shared_config_files"), paths("shared_credentials_files"));
        let endpoint =
            |service| Some((service, all(&settings, "endpoints").iter().find_map(|block| text(block, service))?));
        let has_files = !config_files.is_empty() || !credentials_files.is_empty();
        let named = || match &provider.environment {
            Some(variables) => variables.get("AWS_PROFILE").cloned(),
            None => std::env::var("AWS_PROFILE").ok(),
        };
        let implied = || has_files.then(|| named().unwrap_or("default".to_owned()));
        Self {
            keys: keys.map(|(id, secret)| Keys { id, secret, token: text(&settings, "token") }),
            profile: shown.profile.or_else(implied),
            endpoints: SERVICES.into_iter().filter_map(endpoint).collect(),
            config_files,
            credentials_files,
            ..shown
        }
    }

    pub fn files(&self) -> EnvConfigFiles {
        let mut files = EnvConfigFiles::builder()
            .include_default_config_file(self.config_files.is_empty())
            .include_default_credentials_file(self.credentials_files.is_empty());
        for (kind, paths) in
            [(EnvConfigFileKind::Config, &self.config_files), (EnvConfigFileKind::Credentials, &self.credentials_files)]
        {
            for path in paths {
                let at_home = path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
                files = files.with_file(kind, at_home.unwrap_or(path.into()));
            }
        }
        files.build()
    }
}
