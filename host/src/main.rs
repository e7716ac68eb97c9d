fn main() -> std::process::ExitCode {
    diffwarden::run()
}
