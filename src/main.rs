fn main() -> std::process::ExitCode {
    sanalyze::cli::main()
}
