//! Runs on Kubernetes, against the same processes and requests with no harness.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, TryStreamExt, stream};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use reqwest::{Certificate, Client, Method};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::measure::{
    BINARY, Result, Started, cpu_seconds, medians, read_json, report_excess, report_ratio,
    resverify, seconds, time, until,
};

const WORKERS: usize = 1000;
const AT_ONCE: usize = 8;
const PAUSE: Duration = Duration::from_millis(10);
const SETTLE: Duration = Duration::from_millis(250);

pub fn one_worker() -> Result<()> {
    let bare = Bare::learn(&[])?;
    let [floor, ours] = medians(
        21,
        [&mut |logs| Ok(bare.start_store(logs)?.1), &mut |dir| {
            time(&mut resverify(dir, &["-t", "kubernetes"]), 0)
        }],
    )?;
    report_excess("-t kubernetes, start to exit", ours, floor, 0.6);
    Ok(())
}

pub fn attach() -> Result<()> {
    let kept = TempDir::new()?;
    time(&mut resverify(kept.path(), &["-t", "kubernetes", "--keep-running"]), 0)?;
    let rerun = &mut |_: &Path| time(Command::new(BINARY).arg("--attach").arg(kept.path()), 0);
    let reruns = medians(21, [rerun]);
    time(Command::new(BINARY).arg("stop").arg(kept.path()), 0)?;
    report_excess(
        "--attach on Kubernetes, against `settle`",
        reruns?[0],
        SETTLE.as_secs_f64(),
        0.15,
    );
    Ok(())
}

pub fn many_workers() -> Result<()> {
    let workers = WORKERS.to_string();
    let bare = Bare::learn(&["--workers", &workers])?;
    let [floor, ours] = medians(
        3,
        [&mut |logs| seconds(|| bare.verify(logs)), &mut |dir| {
            time(&mut resverify(dir, &["-t", "kubernetes", "--workers", &workers]), 0)
        }],
    )?;
    report_ratio("Kubernetes, 1,000 workers of 8 resources", ours, floor, 1.25);
    report_ratio(
        "resverify's own CPU in that run, against the cluster's",
        bare.own_cpu,
        bare.cluster_cpu,
        0.1,
    );
    Ok(())
}

/// The commands and files of a real run, to start the same cluster by hand.
struct Bare {
    dir: TempDir,
    commands: HashMap<String, Vec<String>>,
    token: String,
    client: Client,
    runtime: Runtime,
    own_cpu: f64,
    cluster_cpu: f64,
}

impl Bare {
    fn learn(args: &[&str]) -> Result<Self> {
        let dir = TempDir::new()?;
        time(resverify(dir.path(), &["-t", "kubernetes", "--keep-running"]).args(args), 0)?;
        let learnt = Self::inspect(dir.path());
        time(Command::new(BINARY).arg("stop").arg(dir.path()), 0)?;
        let (commands, own_cpu, cluster_cpu) = learnt?;

        let token = fs::read_to_string(dir.path().join("tokens.csv"))?
            .split(',')
            .next()
            .unwrap_or_default()
            .into();
        let certificate = fs::read(flag(&commands["apiserver"], "--tls-cert-file=")?)?;
        #[expect(deprecated, reason = "it is the provider that resverify uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([Certificate::from_pem(&certificate)?])
            .build()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { dir, commands, token, client, runtime, own_cpu, cluster_cpu })
    }

    /// The command of each component of a kept run, and the CPU time of its keeper and of them.
    fn inspect(dir: &Path) -> Result<(HashMap<String, Vec<String>>, f64, f64)> {
        let (mut commands, mut cluster_cpu) = (HashMap::new(), 0.0);
        for instance in
            read_json(&dir.join("verdict.json"))?["instances"].as_array().into_iter().flatten()
        {
            let pid = instance["pid"].as_i64().ok_or("an instance has no pid")?;
            let argv = fs::read_to_string(format!("/proc/{pid}/cmdline"))?
                .split_terminator('\0')
                .map(String::from)
                .collect();
            commands.insert(instance["component"].as_str().unwrap_or_default().into(), argv);
            cluster_cpu += cpu_seconds(pid)?;
        }
        let keeper = read_json(&dir.join("keeper.json"))?["process"]["pid"]
            .as_i64()
            .ok_or("there is no keeper")?;
        Ok((commands, cpu_seconds(keeper)?, cluster_cpu))
    }

    /// Starts etcd and the apiserver, and says how long they took to be ready.
    fn start_store(&self, logs: &Path) -> Result<([Started; 2], f64)> {
        fs::remove_dir_all(flag(&self.commands["etcd"], "--data-dir=")?)?;
        let began = Instant::now();
        let etcd = self.start("etcd", logs)?;
        self.await_ready("etcd", "/health")?;
        let apiserver = self.start("apiserver", logs)?;
        self.await_ready("apiserver", "/readyz")?;
        Ok(([apiserver, etcd], began.elapsed().as_secs_f64()))
    }

    /// Makes the requests of a run, and reads none of the answers.
    fn verify(&self, logs: &Path) -> Result<()> {
        let _store = self.start_store(logs)?;
        let (scheduler, _manager) =
            (self.start("scheduler", logs)?, self.start("controller-manager", logs)?);
        self.await_ready("apiserver", "/api/v1/namespaces/kube-node-lease")?;
        Log::new(logs.join("scheduler"), "Starting Kubernetes Scheduler").await_more(1)?;
        Log::new(logs.join("controller-manager"), "Starting node controller").await_more(1)?;
        let mut dumps = Log::new(logs.join("scheduler"), "Dump of scheduling queue");
        let mut look = || -> Result<()> {
            kill(Pid::from_raw(scheduler.0.id().cast_signed()), Signal::SIGUSR2)?;
            let [key, end] =
                ["/registry/minions/", "/registry/minions0"].map(|key| BASE64_STANDARD.encode(key));
            let range = json!({"key": key, "range_end": end});
            let list = self.request("apiserver", Method::GET, "/api/v1/nodes".into(), None);
            let range = self.request("etcd", Method::POST, "/v3/kv/range".into(), Some(range));
            self.runtime.block_on(async { tokio::try_join!(list, range) })?;
            dumps.await_more(1)
        };

        let ready = |second| {
            let time = format!("1970-01-01T00:00:0{second}Z");
            json!([{"type": "Ready", "status": "True", "lastHeartbeatTime": time}])
        };
        self.for_all(Method::POST, |name, _| {
            (
                "/api/v1/nodes".into(),
                json!({"metadata": {"name": name}, "status": {"conditions": ready(1)}}),
            )
        })?;
        self.for_all(Method::PATCH, |name, _| {
            let time = "2026-01-01T00:00:00.000000Z";
            let spec =
                json!({"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": time});
            let path = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
            let lease = json!({
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "metadata": {"name": name},
                "spec": spec,
            });
            (format!("{path}/{name}?fieldManager=resverify&force=true"), lease)
        })?;
        Log::new(logs.join("controller-manager"), "Missing timestamp for Node")
            .await_more(WORKERS)?;
        look()?;
        self.for_all(Method::PATCH, |name, number| {
            let names = [
                "cpu",
                "memory",
                "ephemeral-storage",
                "pods",
                "hugepages-2Mi",
                "hugepages-1Gi",
                "example.com/gpu",
                "example.com/widget",
            ];
            let values: Value = names.iter().map(|name| (*name, number.to_string())).collect();
            let status = json!({"capacity": values, "allocatable": values, "conditions": ready(2)});
            (
                format!("/api/v1/nodes/{name}/status?fieldValidation=Strict"),
                json!({"status": status}),
            )
        })?;
        look()?;
        let settled = Instant::now() + SETTLE;
        Log::new(logs.join("controller-manager"), "ReadyCondition updated").await_more(WORKERS)?;
        std::thread::sleep(settled.saturating_duration_since(Instant::now()));
        look()
    }

    fn start(&self, component: &str, logs: &Path) -> Result<Started> {
        let (argv, log) = (&self.commands[component], File::create(logs.join(component))?);
        let mut command = Command::new(&argv[0]);
        Ok(Started(
            command
                .args(&argv[1..])
                .current_dir(self.dir.path())
                .stdout(log.try_clone()?)
                .stderr(log)
                .spawn()?,
        ))
    }

    fn await_ready(&self, component: &str, path: &str) -> Result<()> {
        until(PAUSE, || {
            self.runtime.block_on(self.request(component, Method::GET, path.into(), None)).is_ok()
        })
    }

    fn for_all(
        &self,
        method: Method,
        request: impl Fn(&str, usize) -> (String, Value),
    ) -> Result<()> {
        let send = |number| {
            let (path, body) = request(&format!("resverify-worker-{number}"), number);
            self.request("apiserver", method.clone(), path, Some(body))
        };
        self.runtime
            .block_on(stream::iter(1..=WORKERS).map(Ok).try_for_each_concurrent(AT_ONCE, send))
    }

    async fn request(
        &self,
        component: &str,
        method: Method,
        path: String,
        body: Option<Value>,
    ) -> Result<()> {
        let argv = &self.commands[component];
        let url = match component {
            "etcd" => flag(argv, "--listen-client-urls=")?.into(),
            _ => format!("https://127.0.0.1:{}", flag(argv, "--secure-port=")?),
        };
        let kind = if path.contains("fieldManager") {
            "application/apply-patch+yaml"
        } else if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let mut request = self.client.request(method, url + &path).header("Content-Type", kind);
        if component == "apiserver" {
            request = request.bearer_auth(&self.token);
        }
        request
            .body(body.map(|body| body.to_string()).unwrap_or_default())
            .send()
            .await?
            .error_for_status()?
            .bytes()
            .await?;
        Ok(())
    }
}

fn flag<'a>(argv: &'a [String], name: &str) -> Result<&'a str> {
    Ok(argv
        .iter()
        .find_map(|arg| arg.strip_prefix(name))
        .ok_or(format!("{} has no {name}", argv[0]))?)
}

/// Counts the lines of a log that hold `text`.
struct Log {
    path: PathBuf,
    text: &'static str,
    read: u64,
}

impl Log {
    fn new(path: PathBuf, text: &'static str) -> Self {
        Self { path, text, read: 0 }
    }

    fn await_more(&mut self, mut count: usize) -> Result<()> {
        let mut file = File::open(&self.path)?;
        until(PAUSE, || {
            let mut new = Vec::new();
            let _ = file.seek(SeekFrom::Start(self.read)).and_then(|_| file.read_to_end(&mut new));
            new.truncate(memchr::memrchr(b'\n', &new).map_or(0, |newline| newline + 1));
            self.read += new.len() as u64;
            count = count.saturating_sub(memchr::memmem::find_iter(&new, self.text).count());
            count == 0
        })
    }
}
