//! A `ca` that the server itself presents, a client's certificate, and the run's own.

use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair, date_time_ymd};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig, SupportedProtocolVersion, version};

use super::Server;
use crate::support::{BINARY, Done, Sandbox};

/// As from `openssl req -x509`: self-signed, and a CA's.
fn certificate(name: &str, years: [i32; 2], key: &KeyPair) -> Certificate {
    let mut params = CertificateParams::new([name.into()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    [params.not_before, params.not_after] = years.map(|year| date_time_ymd(year, 1, 1));
    params.self_signed(key).unwrap()
}

fn run_with(
    (presented, key): (&Certificate, &KeyPair),
    trusted: &Certificate,
    version: &'static SupportedProtocolVersion,
) -> (Done, Sandbox) {
    #[expect(deprecated, reason = "it is the only provider that is built")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let key = provider.key_provider.load_private_key(key).unwrap();
    let identity = SingleCertAndKey::from(CertifiedKey::new(vec![presented.der().clone()], key));
    let config = ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]);
    let config = config.unwrap().with_no_client_auth().with_cert_resolver(Arc::new(identity));
    let server = Server::with(Some(config.into()), |_, _| {});
    let sandbox = Sandbox::new();
    sandbox.write("ca.pem", trusted.pem());
    let target = server.target().replace("url =", "ca = '{{ here }}/ca.pem'\nurl =");
    (sandbox.run_target(&target, "", ""), sandbox)
}

#[test]
fn a_server_may_present_the_ca_itself_but_all_else_is_verified() {
    let (key, other_key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
    let good = certificate("127.0.0.1", [2000, 3000], &key);
    for version in [&version::TLS12, &version::TLS13] {
        run_with((&good, &key), &good, version).0.passes();
        run_with((&good, &other_key), &good, version).0.errs_with("BadSignature");
    }
    let stranger = certificate("127.0.0.1", [2000, 3000], &other_key);
    run_with((&stranger, &other_key), &good, &version::TLS13)
        .0
        .errs_with("invalid peer certificate");
    for (name, years, cause) in [
        ("127.0.0.2", [2000, 3000], "not valid for name"),
        ("127.0.0.1", [2000, 2001], "expired"),
        ("127.0.0.1", [2999, 3000], "not valid yet"),
    ] {
        let bad = certificate(name, years, &key);
        run_with((&bad, &key), &bad, &version::TLS13).0.errs_with(cause);
    }
}

#[test]
fn a_server_that_asks_for_a_client_certificate_gets_it() {
    #[expect(deprecated, reason = "it is the only provider that is built")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let [server, client] =
        ["127.0.0.1", "me"].map(|it| rcgen::generate_simple_self_signed([it.into()]).unwrap());
    let mut clients = RootCertStore::empty();
    clients.add(client.cert.der().clone()).unwrap();
    let verifier = WebPkiClientVerifier::builder_with_provider(clients.into(), provider.clone());
    let key = PrivateKeyDer::Pkcs8(server.signing_key.serialize_der().into());
    let config =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_client_cert_verifier(verifier.build().unwrap());
    let config = Arc::new(config.with_single_cert(vec![server.cert.der().clone()], key).unwrap());

    let sandbox = Sandbox::new();
    sandbox.write("ca.pem", server.cert.pem());
    sandbox.write("me.pem", client.cert.pem());
    sandbox.write("me.key", client.signing_key.serialize_pem());
    sandbox.write("both.pem", client.cert.pem() + &client.signing_key.serialize_pem());
    let run = |keys: &str| {
        let keys = format!("{keys}\nurl =").replace("'@", "'{{ here }}/");
        sandbox.write(
            "t.toml",
            Server::with(Some(config.clone()), |_, _| {}).target().replace("url =", &keys),
        );
        let mut command = sandbox.command(BINARY);
        command.args(["-t", "t.toml"]).env("SSL_CERT_FILE", sandbox.path("ca.pem"));
        sandbox.finish(command)
    };
    run("ca = '@ca.pem'\ncert = '@me.pem'\nkey = '@me.key'").passes();
    run("cert = '@both.pem'").passes();
    run("ca = '@ca.pem'").errs_with("injection did not produce a result");
    run("ca = '@ca.pem'\ncert = '@me.pem'").errs_with("cannot use the client certificate");
}

const STORE: &str = r#"
values = ["mem=8"]
files.store = ""
worker.inject = { write = "store", text = "{{ resource }} {{ value }}" }
layers = [{ name = "file", poll.run = ["cat", "store"], read.regex = '(?<resource>.+) (?<value>.+)' }]
"#;

#[test]
fn the_runs_certificate_and_scratch_are_made_however_a_template_reaches_them() {
    let is_made = "case $(cat path) in */scratch-*) test -e \"$(cat path)\" ;; *) false ;; esac";
    let is_made = format!(
        "{{ expect = {{ reply.run = ['sh', '-c', '{is_made}'], status = 0 }}, timeout = '1ms' }}"
    );
    for path in [
        "{{ tls['cert'] }}",
        "{{ tls | attr('key') }}",
        "{{ tls .cert[:-4] }}.key",
        "{% set tls = tls %}{{ tls['key'] }}",
        "{% macro it(of=tls) %}{{ of.key }}{% endmacro %}{{ it() }}",
        "{{ scratch[0:] }}",
        r"{{ scr\u0061tch }}",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("path.j2", path.replace(r"\u0061", "a"));
        for (more, step) in [
            (format!("files.path = \"{path}\""), String::new()),
            ("files.path.template = 'path.j2'".into(), String::new()),
            ("components.it.files.path.template = 'path.j2'".into(), String::new()),
            (String::new(), format!("{{ do = {{ write = 'path', text = \"{path}\" }} }},")),
        ] {
            sandbox.run_target(&(STORE.to_owned() + &more), &(step + &is_made), "").passes();
        }
    }
}

#[test]
fn words_outside_templates_make_no_certificate() {
    let target = STORE.to_owned() + "# No tls.cert, and no scratch.";
    let none =
        "{ expect = { reply.run = ['ls'], matches = ['scratch|tls'], count = 0 }, hold = '0s' }";
    Sandbox::new().run_target(&target, none, "").passes();
}
