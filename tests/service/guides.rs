//! Runs the commands of the README and the guides.
//!
//! A document's `sh` blocks run in order, in one shell. A line `#> TEXT` says that the commands since the
//! last such line printed TEXT, in which `…` stands for anything.

use firstcome_testbed::{ADMIN_KEY, SERVICE_KEY};

use crate::support::*;

in_both_modes!(the_readme, the_guide_to_a_paid_sale, the_guide_to_a_ctf, the_guide_for_organizers);

async fn follow(app: &App, document: &str) {
    let text = std::fs::read_to_string(in_checkout(document))
        .unwrap()
        .replace("127.0.0.1:8080", &app.producers[0].address.to_string());
    std::fs::create_dir_all(app.path("firstcome-data")).unwrap();
    std::fs::write(app.path("firstcome-data/admin-key"), ADMIN_KEY).unwrap();
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_firstcome")).parent().unwrap();
    let (mut script, mut expectations) =
        (format!("set -eu; PATH={}:$PATH\n", binaries.display()), Vec::new());
    for line in text.split("```sh\n").skip(1).flat_map(|block| block.split("```").next().unwrap().lines()) {
        expectations.extend(line.strip_prefix("#> "));
        script += &format!("{}\n", if line.starts_with("#> ") { "printf '\\0'" } else { line });
    }
    let printed =
        app.run_program("bash", &["-c", &script.replace("choose-a-service-key", SERVICE_KEY)]).await;
    assert!(!expectations.is_empty());
    for (expected, mut output) in expectations.into_iter().zip(printed.split('\0')) {
        for piece in expected.split('…') {
            output = output
                .split_once(piece)
                .unwrap_or_else(|| panic!("{document} expects {expected}, but {piece} is not in {output}"))
                .1;
        }
    }
}

async fn the_readme(app: App) {
    follow(&app, "README.md").await;
}

async fn the_guide_to_a_paid_sale(app: App) {
    follow(&app, "docs/guides/paid-sale.md").await;
}

async fn the_guide_to_a_ctf(app: App) {
    follow(&app, "docs/guides/ctf.md").await;
}

async fn the_guide_for_organizers(app: App) {
    follow(&app, "docs/guides/organizers.md").await;
}
