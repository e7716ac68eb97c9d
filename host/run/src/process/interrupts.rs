//! Gives the engine each interrupt exactly once. With none it carries on, and with two it quits without saving its state.
//!
//! A signal may come to us alone, or to the engine too: from the terminal, for the process group, or for the whole tree.
//! Nothing in it says which. So a witness stands beside the engine, as our child in our group and under the engine's
//! name. A signal that ends the witness has reached the engine as well.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::Program;

/// The first argument that makes our own binary the witness.
pub const WITNESS_ARGUMENT: &str = "--internal-witness";

/// A supervisor signals the processes of a job one by one, within this time.
const BURST: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct Interrupts {
    have_come: AtomicBool,
    /// Those that the engine has not got by itself.
    to_forward: AtomicUsize,
}

enum Event {
    Signalled,
    WitnessEnded,
}

impl Interrupts {
    /// It has to be called in the runtime. `folder` is a private one.
    pub fn listen(engine: &Program, folder: &Path) -> io::Result<Arc<Self>> {
        let (interrupts, (sender, events)) = (Arc::new(Self::default()), mpsc::unbounded_channel());
        // Under `nohup`, a handler would also make the engine lose the inherited indifference to a hangup.
        let hangup = (!ignores_hangups()).then(SignalKind::hangup);
        for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
            let (mut signals, interrupts, sender) = (signal(kind)?, interrupts.clone(), sender.clone());
            tokio::spawn(async move {
                while signals.recv().await.is_some() && sender.send(Event::Signalled).is_ok() {
                    interrupts.have_come.store(true, Ordering::SeqCst);
                }
            });
        }
        let mut witness = witness_command(engine, folder)?;
        let mut running = witness.spawn()?;
        tokio::spawn(async move {
            // `wait` would close the pipe that keeps it running.
            while let (Some(_pipe), Ok(status)) = (running.stdin.take(), running.wait().await) {
                if status.code().is_some() || sender.send(Event::WitnessEnded).is_err() {
                    break;
                }
                let Ok(next) = witness.spawn() else { break };
                running = next;
            }
        });
        tokio::spawn(interrupts.clone().count(events));
        Ok(interrupts)
    }

    async fn count(self: Arc<Self>, mut events: mpsc::UnboundedReceiver<Event>) {
        while let Some(first) = events.recv().await {
            let (mut burst, end) = (vec![first], Instant::now() + BURST);
            while let Ok(Some(event)) = timeout_at(end, events.recv()).await {
                burst.push(event);
            }
            if burst.iter().all(|event| matches!(event, Event::Signalled)) {
                self.to_forward.fetch_add(burst.len(), Ordering::SeqCst);
            }
        }
    }

    pub fn have_come(&self) -> bool {
        self.have_come.load(Ordering::SeqCst)
    }

    pub fn take_one_to_forward(&self) -> bool {
        self.to_forward.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |count| count.checked_sub(1)).is_ok()
    }
}

/// Starts our binary through a link with the engine's name, so that `pkill` takes it for the engine.
fn witness_command(engine: &Program, folder: &Path) -> io::Result<Command> {
    let link = folder.join("witness").join(engine.name);
    std::fs::create_dir(folder.join("witness"))?;
    std::os::unix::fs::symlink(std::env::current_exe()?, &link)?;
    let mut command = Command::new(link);
    command.arg0(&engine.path).arg(WITNESS_ARGUMENT).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

/// The witness's own `main`. It ends with us, or by a signal.
pub fn witness() {
    io::copy(&mut io::stdin(), &mut io::sink()).ok();
}

#[allow(unsafe_code)]
fn ignores_hangups() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
