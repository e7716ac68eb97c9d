//! The facts that AWS answers. Every call only reads.

mod access;
mod login;
mod throttling;

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use aws_config::SdkConfig;
use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_eks::error::ProvideErrorMetadata;
use diffwarden_core::fact_source::{FactKey, FactReply, FactRequest, FactSource, ProviderSettings};
use diffwarden_core::value::Value;
use diffwarden_support::sync::lock;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::runtime::Runtime;

pub use access::Identity;

use self::access::Access;
use self::throttling::RetryWindow;

const NODE_GROUP: &str = "aws.eks.node-group";
const SCALING_GROUP: &str = "aws.autoscaling.group";

/// For each account and region. More only gets throttled.
const CONCURRENT_CALLS: usize = 8;
/// What DescribeAutoScalingGroups takes by default.
const NAMES_PER_CALL: usize = 50;

/// Well within the fifteen minutes of the shortest credentials.
const SESSION_LIFE: Duration = Duration::from_secs(120);

enum Target {
    NodeGroup { cluster: String, name: String },
    ScalingGroup(String),
}

impl Target {
    /// With its account and region. None if the arguments name no object.
    fn of(FactKey { name, arguments, .. }: &FactKey) -> Option<(&str, &str, Self)> {
        let argument = |key| arguments.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        if name == SCALING_GROUP {
            let target = Self::ScalingGroup(argument("name")?.to_owned());
            return Some((argument("account").unwrap_or_default(), argument("region")?, target));
        }
        let [_, _, "eks", region, account, resource] = argument("arn")?.splitn(6, ':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let ["nodegroup", cluster, name, ..] = resource.split('/').collect::<Vec<_>>()[..] else { return None };
        Some((account, region, Self::NodeGroup { cluster: cluster.to_owned(), name: name.to_owned() }))
    }
}

type Replies = Vec<(FactKey, FactReply)>;

pub struct Aws {
    /// By account id.
    accounts: BTreeMap<String, Identity>,
    runtime: OnceLock<std::io::Result<Runtime>>,
    /// Getting credentials can be slow, or ask for a second factor.
    sessions: Mutex<BTreeMap<Access, (Instant, Option<SdkConfig>)>>,
}

impl Drop for Aws {
    /// The last owner may be a task of the proxy, where a runtime's usual blocking drop panics.
    fn drop(&mut self) {
        if let Some(Ok(runtime)) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Aws {
    pub fn new(accounts: BTreeMap<String, Identity>) -> Self {
        Self { accounts, runtime: OnceLock::new(), sessions: Mutex::default() }
    }

    async fn session(&self, access: &Access) -> Result<Option<SdkConfig>, CredentialsError> {
        let sessions = || lock(&self.sessions);
        if let Some((_, config)) = sessions().get(access).filter(|(since, _)| since.elapsed() < SESSION_LIFE) {
            return Ok(config.clone());
        }
        let config = access.connect().await?;
        sessions().insert(access.clone(), (Instant::now(), config.clone()));
        Ok(config)
    }
}

impl FactSource for Aws {
    fn names(&self) -> &[&'static str] {
        &[NODE_GROUP, SCALING_GROUP]
    }

    fn settings_to_save(&self, provider: &ProviderSettings) -> Value {
        login::settings_to_save(provider)
    }

    /// A node group's own size counts only if it has no Auto Scaling group to ask.
    fn count_in(&self, fact: &Value) -> Option<i64> {
        let own_size =
            || fact.get("desired_size").filter(|_| fact.get("auto_scaling_groups").is_some_and(Value::is_empty));
        if let Value::Number(count) = fact.get("desired_capacity").or_else(own_size)? { count.as_i64() } else { None }
    }

    fn fetch(&self, requests: Vec<FactRequest>) -> Replies {
        let runtime = self.runtime.get_or_init(|| tokio::runtime::Builder::new_current_thread().enable_all().build());
        let runtime = match runtime {
            Ok(runtime) => runtime,
            Err(error) => {
                let reply = FactReply::Failed(format!("lookups cannot start: {error}"));
                return requests.into_iter().map(|request| (request.key, reply.clone())).collect();
            }
        };
        let mut by_access: BTreeMap<Access, Vec<(FactKey, Option<Target>)>> = BTreeMap::new();
        for FactRequest { key, provider } in requests {
            let (account, region, target) = match Target::of(&key) {
                Some((account, region, target)) => (account, region, Some(target)),
                // Arguments that name no object are an error only once we know that there are credentials.
                None => ("", "us-east-1", None),
            };
            let access = Access::new(self.accounts.get(account), account, region, &provider);
            by_access.entry(access).or_default().push((key, target));
        }
        let fetches = by_access.into_iter().map(|(access, targets)| fetch_with(self, access, targets));
        runtime.block_on(join_all(fetches)).concat()
    }
}

async fn fetch_with(aws: &Aws, access: Access, targets: Vec<(FactKey, Option<Target>)>) -> Replies {
    let to_all = |reply: FactReply| targets.iter().map(|(key, _)| (key.clone(), reply.clone())).collect();
    let config = match aws.session(&access).await {
        Ok(Some(config)) => config,
        Ok(None) => return to_all(FactReply::NoCredentials("AWS")),
        Err(error) => return to_all(failed(&access, "get credentials", &causes(&error))),
    };
    let (mut node_groups, mut scaling_groups, mut replies) = (Vec::new(), Vec::new(), Vec::new());
    for (key, target) in targets {
        match target {
            Some(Target::NodeGroup { cluster, name }) => node_groups.push((key, cluster, name)),
            Some(Target::ScalingGroup(name)) => scaling_groups.push((key, name)),
            None => {
                let message = format!(
                    "{} names no object for the fact {}. Pass --offline to use the plan's own values",
                    key.arguments, key.name
                );
                replies.push((key, FactReply::Failed(message)));
            }
        }
    }
    let (eks, access, retry_window) =
        (&aws_sdk_eks::Client::new(&access.for_service(&config, "eks")), &access, &RetryWindow::new());
    let described = stream::iter(node_groups)
        .map(|(key, cluster, name)| async move { (key, node_group(eks, access, retry_window, cluster, name).await) });
    replies.extend(described.buffer_unordered(CONCURRENT_CALLS).collect::<Vec<_>>().await);
    let batches = stream::iter(scaling_groups.chunks(NAMES_PER_CALL))
        .map(|batch| scaling_group_batch(&config, access, retry_window, batch));
    replies.extend(batches.buffer_unordered(CONCURRENT_CALLS).concat().await);
    replies
}

async fn node_group(
    eks: &aws_sdk_eks::Client,
    access: &Access,
    retry_window: &RetryWindow,
    cluster: String,
    name: String,
) -> FactReply {
    let request = eks.describe_nodegroup().cluster_name(cluster).nodegroup_name(name);
    let group = match retry_window.call(async || request.clone().send().await).await {
        Ok(reply) => reply.nodegroup,
        Err(Some(error)) if error.code() == Some("ResourceNotFoundException") => None,
        Err(error) => return failed(access, "call eks:DescribeNodegroup", &service_error(&error)),
    };
    let Some(group) = group else { return FactReply::Known(Value::Null) };
    let scaling_groups = group.resources().into_iter().flat_map(|resources| resources.auto_scaling_groups());
    let fields = [
        ("status", text(group.status().map(|status| status.as_str()))),
        ("desired_size", count(group.scaling_config().and_then(|sizes| sizes.desired_size()))),
        ("auto_scaling_groups", scaling_groups.filter_map(|group| group.name()).map(Value::from).collect()),
    ];
    found(access, group.nodegroup_arn(), fields)
}

/// The batch is never empty: an empty list of names would return every group.
async fn scaling_group_batch(
    config: &SdkConfig,
    access: &Access,
    retry_window: &RetryWindow,
    batch: &[(FactKey, String)],
) -> Replies {
    let names = batch.iter().map(|(_, name)| name.clone()).collect();
    let request = aws_sdk_autoscaling::Client::new(&access.for_service(config, "autoscaling"))
        .describe_auto_scaling_groups()
        .set_auto_scaling_group_names(Some(names));
    let groups = retry_window.call(async || request.clone().into_paginator().items().send().try_collect().await).await;
    let reply = |name: &str| {
        let group = match &groups {
            Ok(groups) => groups.iter().find(|group| group.auto_scaling_group_name() == Some(name)),
            Err(error) => return failed(access, "call autoscaling:DescribeAutoScalingGroups", &service_error(error)),
        };
        let Some(group) = group else { return FactReply::Known(Value::Null) };
        let fields = [
            ("status", text(group.status())),
            ("desired_capacity", count(group.desired_capacity())),
            ("desired_capacity_type", text(group.desired_capacity_type())),
            ("min_size", count(group.min_size())),
            ("max_size", count(group.max_size())),
        ];
        found(access, group.auto_scaling_group_arn(), fields)
    };
    batch.iter().map(|(key, name)| (key.clone(), reply(name))).collect()
}

/// Names repeat across accounts, so a reply from another account is an error and never a count.
fn found<const N: usize>(access: &Access, arn: Option<&str>, fields: [(&str, Value); N]) -> FactReply {
    match arn.and_then(|arn| arn.split(':').nth(4)) {
        Some(account) if !access.account.is_empty() && account != access.account => {
            failed(access, "look in the right account", &format!("the credentials are for account {account}"))
        }
        _ => FactReply::Known(fields.into_iter().chain([("arn", text(arn))]).collect()),
    }
}

fn failed(access: &Access, task: &str, cause: &str) -> FactReply {
    FactReply::Failed(format!(
        "the lookup could not {task}: {cause}. Check the credentials, name a profile or role under [aws.accounts.{}], \
         replay a recording with --facts, or pass --offline to use the plan's own values",
        access.account
    ))
}

fn service_error(error: &Option<impl Error + ProvideErrorMetadata>) -> String {
    let Some(error) = error else { return "for a minute, every call was throttled or went unanswered".to_owned() };
    error.code().map_or_else(|| causes(error), |code| format!("{code} ({})", error.message().unwrap_or("no message")))
}

fn causes(error: &dyn Error) -> String {
    let mut messages: Vec<String> =
        std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect();
    messages.dedup();
    // What a `credential_process` printed may hold its tokens.
    messages.join(": ").split(". Stderr: ").next().unwrap_or_default().to_owned()
}

fn text(text: Option<&str>) -> Value {
    text.map_or(Value::Null, Value::from)
}

fn count(count: Option<i32>) -> Value {
    count.map_or(Value::Null, |count| i64::from(count).into())
}
