//! gRPC forwarding that knows no engine. Frames pass through raw; only what is edited gets decoded.

mod grpc;
mod message;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use grpc::{Body, Call, Channel, Code, Reply, serve};
pub use message::Message;

/// Either way it is a reply; `Err` only ends the handling early.
pub type Handled = Result<Reply, Reply>;

/// A handler that failed must not take the other calls down with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
