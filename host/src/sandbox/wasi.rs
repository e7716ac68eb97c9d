//! An inert WASI, for components whose standard library imports it.
//!
//! It has no files, variables, arguments or network. Its clocks stand still and its entropy is a constant.

use std::time::Duration;

use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::{Deterministic, HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxView, WasiView};

use super::imports::Guest;

const MOST_HANDLES: usize = 4096;

pub struct InertWasi {
    context: WasiCtx,
    table: ResourceTable,
}

impl Default for InertWasi {
    fn default() -> Self {
        let bytes = || Deterministic::new((0..=250).map(|byte: u8| byte.wrapping_mul(151)).collect());
        let mut context = WasiCtx::builder();
        context.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        context.wall_clock(Stopped).monotonic_clock(Stopped);
        context.secure_random(bytes()).insecure_random(bytes()).insecure_random_seed(0).max_random_size(1 << 16);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MOST_HANDLES);
        Self { context: context.build(), table }
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.get_or_insert_default();
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.table }
    }
}

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    // A real sleep would block the thread where neither fuel nor the deadline can reach it.
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, wasmtime::component::HasSelf<_>>(linker, |guest| guest)
}

impl monotonic_clock::Host for Guest {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(0)
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, _: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.subscribe_duration(0)
    }

    fn subscribe_duration(&mut self, _: u64) -> wasmtime::Result<Resource<DynPollable>> {
        wasmtime::bail!("it tried to sleep, and a policy has no clock")
    }
}

struct Stopped;

impl HostWallClock for Stopped {
    fn resolution(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn now(&self) -> Duration {
        Duration::ZERO
    }
}

impl HostMonotonicClock for Stopped {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        0
    }
}
