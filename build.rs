//! Makes cargo notice a new file under `harness/`, which the binary embeds.

fn main() {
    println!("cargo::rerun-if-changed=harness");
}
