//! The console and the participants' page in headless Chromium. The steps are in `tests/browser`.

use crate::support::*;

in_both_modes!(whole_events_from_both_sides);

async fn whole_events_from_both_sides(app: App) {
    app.run_program("node", &["--test", &in_checkout("tests/browser/events.test.js")]).await;
}
