//! What a run exposes and whom it talks to: listeners, secrets, proxies and privileges.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use super::{READY, Rig};
use crate::support::{BINARY, Done, Sandbox};

const PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];

/// The local address, as /proc/net spells it, of each socket on which a process can be reached.
fn listeners(sandbox: &Sandbox) -> Vec<String> {
    let mut addresses = Vec::new();
    for (pid, _) in sandbox.processes() {
        let open = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        let open: Vec<_> = open.filter_map(|fd| fs::read_link(fd.path()).ok()).collect();
        for (table, waiting) in [("tcp", "0A"), ("tcp6", "0A"), ("udp", "07"), ("udp6", "07")] {
            let rows = fs::read_to_string(format!("/proc/{pid}/net/{table}")).unwrap_or_default();
            for row in rows.lines().map(|row| row.split_whitespace().collect::<Vec<_>>()) {
                if row[3] == waiting && open.contains(&format!("socket:[{}]", row[9]).into()) {
                    addresses.push(row[1].to_owned());
                }
            }
        }
    }
    addresses
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// All that a run says, but for the components' own logs.
fn said(done: &Done) -> String {
    let files = ["history.jsonl", "verdict.json", "junit.xml", "report.html"];
    let reports = files.map(|name| fs::read_to_string(done.dir.join(name)).unwrap_or_default());
    reports.concat() + &done.stdout + &done.stderr
}

/// Names a listener as the proxy for everything.
fn behind_proxy(command: &mut Command) -> TcpListener {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    for name in PROXY_VARIABLES {
        command.env(name, &url).env(name.to_uppercase(), &url);
    }
    command.env_remove("no_proxy").env_remove("NO_PROXY");
    proxy.set_nonblocking(true).unwrap();
    proxy
}

#[track_caller]
fn assert_unused(proxy: &TcpListener) {
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

/// Makes a run that stays, looks at it, and stops it.
fn stays_on_loopback(args: &str, ports: usize, look: impl FnOnce(&Done)) {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(BINARY);
    command.args(args.split(' ')).args(["--keep-running", "--dir", "run"]);
    let proxy = behind_proxy(&mut command);
    let done = sandbox.done(command.output().unwrap());
    assert_eq!(mode(&done.passes().dir), 0o700);
    let loopback = format!("{:08X}:", u32::from_ne_bytes([127, 0, 0, 1]));
    let listeners = listeners(&sandbox);
    assert_eq!(listeners.len(), ports, "{listeners:?}");
    assert!(listeners.iter().all(|address| address.starts_with(&loopback)), "{listeners:?}");
    look(&done);
    sandbox.resverify(["stop", "run"]).exits(0);
    assert_unused(&proxy);
}

/// A copy of the binary, to be run by a user without privileges in a folder of their own.
fn as_nobody(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.command_as_nobody();
    command.args(["--dir", "run"]);
    command
}

#[test]
fn sim_listens_on_loopback_alone() {
    stays_on_loopback("-t sim", 1, |_| {});
}

#[test]
#[ignore = "needs Kubernetes"]
fn kubernetes_listens_on_loopback_alone_and_keeps_its_keys_private() {
    stays_on_loopback("-t kubernetes", 3, |_| {});
    stays_on_loopback("-t kubernetes --set https=true", 5, |done| {
        let entries = fs::read_dir(&done.dir).unwrap().flatten();
        let key = entries.map(|entry| entry.path().join("tls.key")).find(|key| key.exists());
        let key = key.unwrap();
        for file in [&key, &done.dir.join("tokens.csv"), &done.dir.join("kubeconfig")] {
            assert_eq!(mode(file), 0o600, "{}", file.display());
        }
        let (said, key) = (said(done), fs::read_to_string(key).unwrap());
        assert!(!said.contains(done.read("tokens.csv").split(',').next().unwrap()));
        assert!(key.lines().all(|line| !said.contains(line)));
    });
}

#[test]
fn a_request_never_goes_through_a_proxy() {
    for scheme in ["http", "https"] {
        let url = format!("url = '{scheme}://127.0.0.1:{{{{ port.app }}}}'");
        let rig =
            Rig::new().edit(READY, &(url + "\nready = { http = 'GET /', timeout = '100ms' }"));
        let mut command = rig.command();
        let proxy = behind_proxy(&mut command);
        rig.sandbox.finish(command).errs_with("not ready within");
        assert_unused(&proxy);
    }
}

#[test]
fn no_part_of_a_secret_that_is_printed_reaches_a_report() {
    // Wherever a line is shortened, the cut falls within a secret.
    let babble = "cp \"$KEY\" key; echo $TOKEN > token; cat key; for n in 0 7 19; do filler $n; \
                  for _ in $(seq 40); do printf %s \"$TOKEN$PASSWORD\"; done; echo; done";
    // No part of it can occur in the random name of a folder.
    let password = "Z~q'X~j\"Vk-W~y&Q~z";
    for (part, script) in [
        ("app", format!("{babble}; exit 1")),
        ("inject", format!("{babble}; exit 1")),
        ("cleanup", format!("{babble}; exit 1")),
        ("inject", format!("{babble}; show \"1 $TOKEN\" >> app/a.log")),
    ] {
        let rig = Rig::new().edit("env.PORT", "env.KEY = '{{ tls.key }}'\nenv.PORT");
        let rig = rig.set("password", password).set(part, &script).args("--grace 50ms");
        let done = rig.run();
        let said = said(done.exits(1));
        assert!(said.contains("[secret]"), "{done}");
        assert_eq!(mode(&done.dir.join("key")), 0o600);
        let (token, key) = (done.read("token"), done.read("key"));
        let key = key.lines().filter(|line| !line.starts_with('-'));
        let ends = key.chain([token.trim()]).flat_map(|line| [&line[..8], &line[line.len() - 8..]]);
        for piece in ends.chain(["Z~q", "X~j", "Vk-W~y", "Q~z"]) {
            assert!(!said.contains(piece), "`{piece}` shows\n{done}");
        }
    }
}

#[test]
fn a_secret_variable_shows_in_no_dry_run_and_no_early_error() {
    let rig = Rig::new().edit("\"{{ app }}\"]", "\"{{ app }}\", \"--password={{ password }}\"]");
    let rig = rig.set("password", "open-sesame");
    rig.sandbox.write("file", "");
    for (more, shown) in
        [("--dry-run", "--password=[secret]"), ("--dir file --format json", "ERROR")]
    {
        let args = rig.args.iter().map(String::as_str).chain(more.split(' '));
        let done = rig.sandbox.resverify(args);
        assert!(!done.prints(shown).to_string().contains("sesame"), "{done}");
    }
}

#[test]
#[ignore = "needs root"]
fn sim_passes_for_an_ordinary_user() {
    let sandbox = Sandbox::new();
    sandbox.finish(as_nobody(&sandbox)).passes();
}

#[test]
#[ignore = "needs root"]
fn kubernetes_passes_for_an_ordinary_user() {
    let sandbox = Sandbox::new();
    let mut command = as_nobody(&sandbox);
    command.args(["-t", "kubernetes"]);
    sandbox.finish(command).passes();
}

#[test]
#[ignore = "needs root"]
fn a_read_only_directory_is_an_error() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.dir()).unwrap();
    fs::set_permissions(sandbox.dir(), Permissions::from_mode(0o555)).unwrap();
    sandbox.finish(as_nobody(&sandbox)).errs_with("Permission denied");
}
