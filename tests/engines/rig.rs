//! The servers that every test shares. Tests keep apart by the names of their objects.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use crate::support::{Scratch, repository, tool};

pub const ROLE: &str = "arn:aws:iam::123456789012:role/r";

/// The rig stops when this process ends and its pipe closes.
static RIG: LazyLock<(Child, u16)> = LazyLock::new(|| {
    let mut command = Command::new(tool("moto/bin/python"));
    command.arg(repository("tests/engines/rig.py")).env("AWS_EC2_METADATA_DISABLED", "true");
    let mut rig = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(rig.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
    (rig, port)
});

pub fn call(route: &str, arguments: Json) -> Json {
    let (mut connection, body) = (TcpStream::connect(("127.0.0.1", RIG.1)).unwrap(), arguments.to_string());
    write!(connection, "POST /rig/{route} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let mut reply = String::new();
    connection.read_to_string(&mut reply).unwrap();
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap_or_else(|_| panic!("{route} {body}: {reply}"))
}

/// A scratch folder with made-up keys for moto.
pub fn scratch() -> Scratch {
    let mut scratch = Scratch::new();
    scratch.set("AWS_ACCESS_KEY_ID", "made-up").set("AWS_SECRET_ACCESS_KEY", "made-up").set("AWS_REGION", "us-east-1");
    let address = format!("http://127.0.0.1:{}", RIG.1);
    scratch.set("AWS_ENDPOINT_URL", &address).set("RIG", address);
    std::fs::create_dir(scratch.path("tmp")).unwrap();
    let temporary = scratch.path("tmp");
    scratch.set("TMPDIR", temporary.display());
    scratch
}

pub fn aws(service: &str, operation: &str, parameters: Json) -> Json {
    call("aws", json!([service, operation, parameters]))
}

/// How many requests to moto have matched a regular expression.
pub fn requests(pattern: &str) -> u64 {
    call("count", json!([pattern])).as_u64().unwrap()
}

/// An object of the default namespace, such as `configmaps/settings`. Null if it is not there.
pub fn kubernetes(object: &str) -> Json {
    let group = if object.starts_with("deployments") { "apis/apps" } else { "api" };
    call("kube", json!([format!("/{group}/v1/namespaces/default/{object}")]))
}

/// The API server's address, which moto also reports as this cluster's endpoint.
pub fn open_endpoint(cluster: &str) -> String {
    call("open-endpoint", json!([cluster])).as_str().unwrap().to_owned()
}

pub fn node_groups(cluster: &str) -> Vec<Json> {
    let names = aws("eks", "list_nodegroups", json!({"clusterName": cluster}))["nodegroups"].clone();
    names.as_array().unwrap().iter().map(|name| node_group(cluster, name.as_str().unwrap())).collect()
}

pub fn node_group(cluster: &str, name: &str) -> Json {
    aws("eks", "describe_nodegroup", json!({"clusterName": cluster, "nodegroupName": name}))["nodegroup"].clone()
}

pub fn desired_size(group: &Json) -> i64 {
    group["scalingConfig"]["desiredSize"].as_i64().unwrap()
}

/// Sets the count of a node group's Auto Scaling group, as an autoscaler does. moto does not make that group itself.
pub fn autoscale(group: &Json, count: i64) {
    let name = &group["resources"]["autoScalingGroups"][0]["name"];
    let existing = aws("autoscaling", "describe_auto_scaling_groups", json!({"AutoScalingGroupNames": [name]}));
    if existing["AutoScalingGroups"] == json!([]) {
        aws(
            "autoscaling",
            "create_launch_configuration",
            json!({"LaunchConfigurationName": name, "ImageId": "ami-12c6146b", "InstanceType": "t3.micro"}),
        );
        let group = json!({"AutoScalingGroupName": name, "LaunchConfigurationName": name, "MinSize": 0, "MaxSize": 100, "AvailabilityZones": ["us-east-1a"]});
        aws("autoscaling", "create_auto_scaling_group", group);
    }
    aws("autoscaling", "set_desired_capacity", json!({"AutoScalingGroupName": name, "DesiredCapacity": count}));
}

/// Changes the figure that EKS reports, which can lag behind the Auto Scaling group's.
pub fn report_size(group: &Json, count: i64) {
    let mut sizes = group["scalingConfig"].clone();
    sizes["desiredSize"] = json!(count);
    aws(
        "eks",
        "update_nodegroup_config",
        json!({"clusterName": group["clusterName"], "nodegroupName": group["nodegroupName"], "scalingConfig": sizes}),
    );
}

#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_secs(300), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The id and the command line of each process that a test started, known by the `HOME` that it inherited.
pub fn processes(scratch: &Scratch) -> Vec<(u32, String)> {
    let home = format!("HOME={}\0", scratch.path("").display().to_string().trim_end_matches('/'));
    let describe = |entry: std::fs::DirEntry| {
        let read = |name| {
            std::fs::read(entry.path().join(name)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        read("environ").filter(|variables| variables.contains(&home))?;
        Some((entry.file_name().to_str()?.parse().ok()?, read("cmdline")?))
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
}

pub fn signal(id: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(id as i32).unwrap(), signal).unwrap();
}

/// Fails if any process or any of our temporary files outlives the run.
#[track_caller]
pub fn assert_nothing_left(scratch: &Scratch) {
    wait_until("every process has ended", || processes(scratch).is_empty());
    let names =
        std::fs::read_dir(scratch.path("tmp")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|name| name.starts_with("diffwarden-")).collect::<Vec<_>>(), [""; 0]);
}
