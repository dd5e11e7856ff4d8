//! A link's proxy, against a direct connection.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::{fs, thread};

use tempfile::TempDir;

use crate::measure::{
    Result, medians, percentile, report, resverify, seconds, until_file_has, usage_beside,
};

const BYTES: usize = 1 << 30;
const ROUND_TRIPS: usize = 5000;

/// The steps on the link give it a proxy, and the run then lasts until the file `done` is there.
const STEPS: &str = "steps = [{ cut = 'link' }, { heal = 'link' }, \
                     { expect = { files = 'done', matches = ['yes'] }, timeout = '1h' }]";

pub fn run() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let direct = listener.local_addr()?.port();
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(serve(client))));
    let folder = TempDir::new()?;
    let dir = folder.path();
    let target = format!(
        "extends = 'sim'\nfiles.port = '{{{{ link.link }}}}'\n\
         links.link = {{ from = 'scheduler', to = 'apiserver', port = '{direct}' }}\n"
    );
    fs::write(dir.join("target.toml"), target)?;
    fs::write(dir.join("steps.toml"), STEPS)?;
    let mut command = resverify(dir, &["-t", "./target.toml", "-s", "./steps.toml"]);
    let measured = usage_beside(command.current_dir(dir), 0, || {
        until_file_has(&dir.join("history.jsonl"), "expect_started")?;
        compare(direct, fs::read_to_string(dir.join("port"))?.parse()?)?;
        Ok(fs::write(dir.join("done"), "yes\n")?)
    });
    measured.map(drop)
}

fn compare(direct: u16, proxied: u16) -> Result<()> {
    let [direct_time, proxied_time, direct_trip, proxied_trip] = medians(
        5,
        [&mut |_| send(direct), &mut |_| send(proxied), &mut |_| round_trip(direct), &mut |_| {
            round_trip(proxied)
        }],
    )?;
    let [floor, ours] = [direct_time, proxied_time].map(|time| BYTES as f64 / 1e6 / time);
    let figures = format!("{ours:.0} MB/s against {floor:.0} MB/s: {:.2} times", ours / floor);
    report("the proxy's throughput", &figures, "at least 0.25 times", ours / floor >= 0.25);
    let [floor, ours] = [direct_trip, proxied_trip].map(|time| time * 1e6);
    let figures = format!("{ours:.0} µs against {floor:.0} µs: {:+.0} µs", ours - floor);
    report("a round trip through it", &figures, "at most 200 µs more", ours - floor <= 200.0);
    Ok(())
}

/// Answers each `?` with a byte, and drops all else.
fn serve(mut client: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut chunk = vec![0; 1 << 16];
    while client.read(&mut chunk)? > 0 {
        if chunk[0] == b'?' {
            client.write_all(b"!")?;
        }
    }
    Ok(())
}

fn send(port: u16) -> Result<f64> {
    let (mut server, chunk) = (TcpStream::connect(("127.0.0.1", port))?, vec![0; 1 << 16]);
    seconds(|| {
        (0..BYTES / chunk.len()).try_for_each(|_| server.write_all(&chunk))?;
        server.shutdown(Shutdown::Write)?;
        Ok(server.read_to_end(&mut Vec::new()).map(drop)?)
    })
}

fn round_trip(port: u16) -> Result<f64> {
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    server.set_nodelay(true)?;
    let ask =
        |_| seconds(|| Ok(server.write_all(b"?").and_then(|()| server.read_exact(&mut [0]))?));
    Ok(percentile((0..ROUND_TRIPS).map(ask).collect::<Result<_>>()?, 50))
}
