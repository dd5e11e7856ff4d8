//! A `ca` that the server itself presents, and the run's own certificate.

use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair, date_time_ymd};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, SupportedProtocolVersion, version};

use super::{Server, run};
use crate::support::{Done, Sandbox};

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
    (run(&sandbox, &target, "", ""), sandbox)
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
            run(&sandbox, &(STORE.to_owned() + &more), &(step + &is_made), "").passes();
        }
    }
}

#[test]
fn words_outside_templates_make_no_certificate() {
    let target = STORE.to_owned() + "# No tls.cert, and no scratch.";
    let none =
        "{ expect = { reply.run = ['ls'], matches = ['scratch|tls'], count = 0 }, hold = '0s' }";
    run(&Sandbox::new(), &target, none, "").passes();
}
