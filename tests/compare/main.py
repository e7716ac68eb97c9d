"""Takes a root module through its life twice, on fresh servers: with the plain engine, and through diffwarden.

The life is: create by the plain engine, plan, edit a tag, saved plan, apply, replace something, plan by the plain
engine, destroy. Exit codes, planned actions, writing API calls and states are compared, with random values matched
up. A decision in diffwarden's report explains the differences of its resource. A step that is vetoed must write
nothing, and is then run again with --skip.

It copies the smallest folder that holds the module and its local modules, with any diffwarden.toml in there. The copies
get a local backend, and none of your credentials. The providers must take their servers from the environment: an
address that the code spells out may be reached, and provisioners do run.

Exit codes: 0 same, 1 different, 2 could not compare, as when the plain engine fails a step.
"""

import argparse
import contextlib
import os
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import stack
from differences import Comparison
from life import Life, Script, errors, live
from processes import CannotCompare, Processes
from servers import SERVERS, Site
from summary import summarise


def absolute(text: str) -> Path:
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/compare", None, __doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("folder", type=absolute, metavar="FOLDER", help="the root module")
    add("--engine", choices=["terraform", "tofu"], default="terraform")
    built = f"{os.environ['CARGO_TARGET_DIR']}/debug/diffwarden"
    add("--binary", type=os.path.abspath, default=built, metavar="FILE", help="diffwarden [default: the debug build]")
    add("--server", action="append", choices=[*SERVERS, "none"], help="start this; repeatable [default: aws]")
    add("--mirror", action="append", type=absolute, metavar="FOLDER", help="take providers only from here; repeatable")
    add("--var-file", action="append", type=absolute, default=[], metavar="FILE", help="as the engine's; repeatable")
    add("--edit", nargs=2, metavar=("OLD", "NEW"), help="replace this text in the root module [default: add a tag]")
    add("--replace", metavar="ADDRESS", help="what to replace [default: something with few dependents]")
    add("--parallelism", type=int, default=10, metavar="N", help="as the engine's; 1 for a provider that races itself")
    add("--timeout", type=float, default=900, metavar="SECONDS", help="kill a step that takes longer [default: 900]")
    add("--keep", type=absolute, metavar="FOLDER", help="work in this new folder, and leave the logs and states there")
    return parser.parse_args()


def prepare(options: argparse.Namespace, work: Path, processes: Processes) -> Script:
    """Leaves the initialised code in `work/code`. Only this may use the network, for modules and providers."""
    place = stack.copy_code(options.folder, work / "code")
    module = work / "code" / place
    edits = stack.edits(module, options.edit)
    # The copy of a file is the one that gets the edit.
    files = [file.name if file.parent == options.folder else file for file in options.var_file]
    arguments = [f"-var-file={file}" for file in files]
    # These could send the engine to the user's own backend or data folder.
    unwanted = ("TF_CLI_ARGS", "TF_DATA_DIR", "TF_WORKSPACE")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    variables["CHECKPOINT_DISABLE"] = "1"
    if options.mirror:
        variables["TF_CLI_CONFIG_FILE"] = str(stack.write_mirror(options.mirror, work / "mirror"))
    done = processes.run([options.engine, "init", "-input=false", "-no-color"], module, variables, work / "init.log")
    if done.code:
        raise CannotCompare(f"init failed:\n{errors(done.output)}")
    return Script(options.engine, place, arguments, edits, options.replace, options.parallelism)


def compare(options: argparse.Namespace, cleanup: contextlib.ExitStack) -> int:
    if not os.access(options.binary, os.X_OK):
        raise CannotCompare(f"there is no program {options.binary}; run cargo build, or name one with --binary")
    if options.keep and (options.keep.exists() or options.keep.is_relative_to(options.folder)):
        raise CannotCompare("--keep takes a new folder outside the module")
    work = options.keep or absolute(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="compare-")))
    pool, processes = cleanup.enter_context(ThreadPoolExecutor(2)), Processes(options.timeout)
    names = [name for name in options.server or ["aws"] if name != "none"]
    sites = {side: [Site(processes, cleanup) for _ in names] for side in ("plain", "steered")}
    cleanup.callback(processes.close)
    script = prepare(options, work, processes)

    def run(side: str, binary: Path | None) -> Life:
        stack.copy_initialised(work / "code", work / side / "code")
        servers = [SERVERS[name](site) for name, site in zip(names, sites[side])]
        return live(script, work / side, servers, binary, processes)

    # Side by side, both meet the same load, and their waits for the servers overlap.
    plain, steered = pool.map(run, sites, [None, Path(options.binary)])
    return summarise(Comparison(plain, steered))


def main() -> int:
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.ExitStack() as cleanup:
            return compare(options, cleanup)
    except CannotCompare as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
