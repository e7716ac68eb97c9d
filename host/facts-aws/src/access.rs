//! Which credentials reach an AWS account.

use std::time::Duration;

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_http_client::{Builder, ConnectorBuilder, proxy::ProxyConfig, tls};
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use diffwarden_core::fact_source::ProviderSettings;

use super::login::{Keys, Login};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    pub external_id: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub account: String,
    region: String,
    login: Login,
    /// The configuration names this login, so its absence is an error and not a run without credentials.
    is_required: bool,
}

impl Access {
    /// The configuration's identity for the account, or else that of the resource's provider.
    pub fn new(configured: Option<&Identity>, account: &str, region: &str, provider: &ProviderSettings) -> Self {
        let login = configured.map_or_else(|| Login::of(provider), Login::from);
        Self { account: account.to_owned(), region: region.to_owned(), login, is_required: configured.is_some() }
    }

    /// The configuration for one service, at the endpoint that the provider has for it.
    pub fn for_service(&self, config: &SdkConfig, service: &str) -> SdkConfig {
        match self.login.endpoints.get(service) {
            Some(url) => config.to_builder().endpoint_url(url).build(),
            None => config.clone(),
        }
    }

    /// None if there are no credentials at all.
    pub async fn connect(&self) -> Result<Option<SdkConfig>, CredentialsError> {
        let (http, region) = (http_client(), Region::new(self.region.clone()));
        let retries = RetryConfig::standard()
            .with_max_attempts(8)
            .with_initial_backoff(Duration::from_millis(100))
            .with_max_backoff(Duration::from_secs(2));
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(Duration::from_secs(3))
            .operation_attempt_timeout(Duration::from_secs(10))
            .operation_timeout(Duration::from_secs(30));
        let loader = aws_config::from_env().http_client(http.clone()).region(region.clone());
        let config = loader.retry_config(retries).timeout_config(timeouts.build()).load().await;
        let with = |credentials: Credentials| {
            config.to_builder().credentials_provider(SharedCredentialsProvider::new(credentials)).build()
        };

        let providers = ProviderConfig::default().with_http_client(http).with_region(Some(region));
        let mut session = match self.base_credentials(&config, providers).await {
            Err(CredentialsError::CredentialsNotLoaded(_)) if !self.is_required => return Ok(None),
            loaded => with(loaded?),
        };
        for role in &self.login.roles {
            let name = role.session_name.as_deref().unwrap_or("diffwarden");
            let mut assume =
                AssumeRoleProvider::builder(&role.arn).session_name(name).configure(&self.for_service(&session, "sts"));
            if let Some(external_id) = &role.external_id {
                assume = assume.external_id(external_id);
            }
            session = with(assume.build().await.provide_credentials().await?);
        }
        Ok(Some(session))
    }

    /// The provider's own keys come first, and a named profile beats the environment's, as in the engines.
    async fn base_credentials(
        &self,
        config: &SdkConfig,
        providers: ProviderConfig,
    ) -> Result<Credentials, CredentialsError> {
        if let Some(Keys { id, secret, token }) = &self.login.keys {
            return Ok(Credentials::new(id, secret, token.clone(), None, "provider"));
        }
        if let Some(profile) = &self.login.profile {
            let from_profile = ProfileFileCredentialsProvider::builder().configure(&providers).profile_name(profile);
            let from_profile = from_profile.profile_files(self.login.files()).build();
            match from_profile.provide_credentials().await {
                // The plan may come from a machine with other profiles. A wrong account is caught in the reply.
                Err(CredentialsError::CredentialsNotLoaded(_) | CredentialsError::InvalidConfiguration(_))
                    if !self.is_required => {}
                loaded => return loaded,
            }
        }
        if self.login.chosen_by_wrapper {
            return Err(CredentialsError::provider_error(
                "a wrapper gives the engine other credentials than diffwarden has, and neither as keys nor as a profile. \
                 Put the wrapper before diffwarden",
            ));
        }
        config.credentials_provider().ok_or_else(CredentialsError::not_loaded_no_source)?.provide_credentials().await
    }
}

/// The SDK's default client, but on ring, which builds without CMake, and honouring the proxy variables.
fn http_client() -> SharedHttpClient {
    Builder::new().build_with_connector_fn(|settings, components| {
        let mut connector =
            ConnectorBuilder::default().tls_provider(tls::Provider::Rustls(tls::rustls_provider::CryptoMode::Ring));
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector.proxy_config(ProxyConfig::from_env()).build()
    })
}
