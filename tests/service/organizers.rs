//! The organizer's commands, and the files that they take and give.

use calamine::{Data, Reader, Xlsx};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use crate::support::*;

in_both_modes!(
    a_resource_is_managed_from_the_command_line,
    untidy_files_give_the_same_hall,
    a_bad_file_changes_nothing_and_names_its_cell,
    ranges_pretix_plans_and_ctfd_files,
    no_exported_cell_is_a_formula,
    a_link_is_good_for_one_resource,
    a_rehearsal_checks_and_cleans_up,
);

async fn import(app: &App, resource: &str, file: impl AsRef<[u8]>, flags: &[&str]) -> Result<String, String> {
    std::fs::write(app.path("file"), file).unwrap();
    app.try_run(&[&["import", resource, "file"], flags].concat()).await
}

async fn setting(app: &App, resource: &str, field: &str) -> Value {
    app.admin().get(&format!("{resource}/settings")).await[field].clone()
}

const CENTS: [&str; 2] = ["--price-decimals", "2"];
const HALL: &str = "id,row,category,price,blocked\n01,A,gold,45.50,no\n02,A,gold,1200,yes\n";

async fn a_resource_is_managed_from_the_command_line(app: App) {
    app.run(&["resource", "create", "gig", "capacity=1", "waitlist.limit=5", "title=1984"]).await;
    assert_contains(
        app.try_run(&["resource", "create", "gig", "capacity=9"]).await.unwrap_err(),
        "exists already",
    );
    assert_contains(
        app.try_run(&["resource", "change", "gig", "capacity=lots"]).await.unwrap_err(),
        "capacity: invalid value",
    );
    app.run(&["resource", "change", "gig", "capacity=2", "waitlist=null"]).await;
    assert_eq!(
        app.admin().get("gig/settings").await.body,
        json!({"kind": "stock", "capacity": 2, "title": "1984"})
    );
    app.service().claim("gig", "ann").await;
    assert!(
        app.run(&["resource", "list"])
            .await
            .lines()
            .nth(1)
            .unwrap()
            .split_whitespace()
            .eq(["gig", "stock", "1", "0", "1", "0", "1984"])
    );
    assert_eq!(
        serde_json::from_str::<Value>(&app.run(&["resource", "show", "gig", "--json"]).await).unwrap()["confirmed"],
        1
    );
    assert_contains(app.try_run(&["resource", "delete", "gig"]).await.unwrap_err(), "--force");
    app.run(&["resource", "delete", "gig", "--force"]).await;
    assert_contains(app.try_run(&["resource", "show", "gig"]).await.unwrap_err(), "no such resource");
}

fn workbook(
    fill: impl FnOnce(
        &mut rust_xlsxwriter::Worksheet,
    ) -> Result<&mut rust_xlsxwriter::Worksheet, rust_xlsxwriter::XlsxError>,
) -> Vec<u8> {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write(0, 0, "Notes come first").unwrap();
    fill(workbook.add_worksheet()).unwrap();
    workbook.save_to_buffer().unwrap()
}

async fn untidy_files_give_the_same_hall(app: App) {
    let spreadsheet = workbook(|sheet| {
        sheet.write(0, 1, "Main hall")?.write_row(
            2,
            1,
            ["Seat", "Row", "Category", "Price (EUR)", "Blocked"],
        )?;
        sheet.write_row(3, 1, ["01", "A", "gold"])?.write(3, 4, 45.1 + 0.4)?.write(3, 5, false)?;
        sheet
            .write_with_format(5, 1, 2, &Format::new().set_num_format("00"))?
            .write_row(5, 2, ["A", "gold"])?
            .write(5, 4, 1200)?
            .write(5, 5, true)
    });
    let utf16: Vec<_> =
        format!("\u{feff}{}", HALL.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let german = "\u{feff}Saalplan, 2027;;;;\r\n\r\nID;ROW;Category ;Price;Blocked;Notiz\r\n01;A;gold;45,5;;\r\n;;;;\r\n 02 ;A;gold;1.200,00 €;X;Säule\r\n";
    let expected = json!([{"id": "01", "row": "A", "category": "gold", "price": 4550}, {"id": "02", "row": "A", "category": "gold", "price": 120_000, "blocked": true}]);
    for (number, file) in [HALL.into(), german.into(), utf16, spreadsheet].into_iter().enumerate() {
        import(&app, &format!("hall{number}"), file, &CENTS).await.unwrap();
        assert_eq!(setting(&app, &format!("hall{number}"), "seats").await, expected, "file {number}");
    }

    let planned = import(&app, "hall0", "id,row\n02,B\n03,B\n", &["--dry-run"]).await.unwrap();
    assert_eq!(
        planned,
        "would change hall0\n  seats added: 1 (03)\n  seats changed: 1 (02)\n  seats removed: 1 (01)\n  seats unchanged: 0\n"
    );
    assert_eq!(setting(&app, "hall0", "seats").await, expected);
    import(&app, "hall0", "id,row\n02,B\n", &[]).await.unwrap();
    assert_eq!(
        setting(&app, "hall0", "seats").await,
        json!([{"id": "02", "row": "B", "category": "gold", "price": 120_000, "blocked": true}])
    );
}

async fn a_bad_file_changes_nothing_and_names_its_cell(app: App) {
    import(&app, "hall", HALL, &CENTS).await.unwrap();
    let seq = app.service().claim("hall", "ann").await.is("accepted").seq();
    let dated = workbook(|sheet| {
        sheet.write(0, 0, "id")?.write_with_format(
            1,
            0,
            ExcelDateTime::from_ymd(2027, 1, 2)?,
            &Format::new().set_num_format("d-mmm"),
        )
    });
    let files: [(&[u8], _); 14] = [
        (b"id,price\n01,1\n\n02,1.234\n", "row 4, column price: \"1.234\" may mean thousands or a fraction"),
        (b"Title\r\n\r\nid\r\n01\r\n\r\n01\r\n", "row 6, column id: \"01\" is listed twice"),
        (b"id,price\n01,45,50\n", "row 2, column 3: has no heading"),
        (b"id,row\n01,A\n,A\n", "row 3, column id: is empty"),
        (b"id,blocked\n01,maybe\n", "row 2, column blocked"),
        (b"id,row\n01,\"A\n02,A\n", "row 2, column row: runs over several lines"),
        (b"id,price\n01,1\nTotal,1\n", "row 3, column id"),
        (b"id,row\n01,A\n\nPrinted 2 January\n", "row 4, column id: \"Printed 2 January\" looks like a note"),
        (b"id\n02\n", "leaves out [\"01\"], which are taken"),
        (b"id\nS\xe4ule\n", "neither UTF-8 text nor xlsx"),
        (b"A1-A999999999", "limit of 200000 seats"),
        (b"platz,reihe\n1,A\n", "no header row"),
        (b"name,flags,value\nweb,x,1\n", "the resource is of kind `seats`"),
        (&dated, "row 2, column id: is a date"),
    ];
    for (file, cause) in files {
        assert_contains(import(&app, "hall", file, &CENTS).await.unwrap_err(), cause);
    }
    assert_contains(
        import(&app, "new", HALL, &[]).await.unwrap_err(),
        "row 2, column price: say what the prices' unit is",
    );
    assert_eq!(app.admin().get("hall").await["seq"], seq);
    assert_eq!(app.admin().list("/v1/resources").await.len(), 1);
}

async fn ranges_pretix_plans_and_ctfd_files(app: App) {
    import(&app, "ranges", "A1-A3, B-09 – B-10\nC2-C1;D7", &[]).await.unwrap();
    let seats = app.service().list("ranges/seats").await;
    assert_eq!(column(&seats, "/id"), json!(["A1", "A2", "A3", "B-09", "B-10", "C2", "C1", "D7"]));
    assert_eq!(column(&seats, "/row"), json!(["A", "A", "A", "B", "B", "C", "C", "D"]));

    let origin = json!({"x": 0, "y": 0});
    let seat = |guid, number| json!({"seat_guid": guid, "seat_number": number, "position": origin, "category": "Front"});
    let plan = |second| json!({"name": "Hall", "categories": [{"name": "Front"}], "zones": [{"name": "Stalls", "position": origin, "rows": [{"row_number": "A", "seats": [seat("g1", "01"), seat("g2", second)]}]}]});
    for (second, id) in [("02", "A-01"), ("01", "g1")] {
        import(&app, "pretix", plan(second).to_string(), &[]).await.unwrap();
        assert_eq!(
            setting(&app, "pretix", "seats").await[0],
            json!({"id": id, "section": "Stalls", "row": "A", "category": "Front"})
        );
    }

    let ctfd = r#"name,description,category,value,type,state,max_attempts,flags,tags,hints,type_data
Warm up,"Two
lines",misc,50,standard,visible,3,"one, two",easy,,
Heap,,pwn,0,dynamic,hidden,0,"[{""type"": ""regex"", ""content"": ""a{1,2}"", ""data"": ""case_insensitive""}]",,,"{""initial"": 500, ""minimum"": 100, ""decay"": 20}"
"#;
    import(&app, "ctf", ctfd, &[]).await.unwrap();
    let warm_up = json!({"id": "Warm up", "description": "Two\nlines", "category": "misc", "flags": ["one", "two"], "points": 50, "max_attempts": 3});
    let heap = json!({
        "id": "Heap", "category": "pwn", "flags": [{"regex": "a{1,2}", "ignore_case": true}],
        "points": 500, "curve": "parabolic", "minimum": 100, "decay": 20, "opens_at": "9999-01-01T00:00:00Z",
    });
    assert_eq!(setting(&app, "ctf", "challenges").await, json!([warm_up, heap]));
    app.service().flag("red", "Warm up", "two").await.is("accepted");
    assert_contains(
        import(&app, "ctf", ctfd.replace("a{1,2}", "a("), &[]).await.unwrap_err(),
        "row 3, column flags",
    );
    assert_contains(
        import(&app, "ctf", ctfd.replace("Warm up", "Other"), &[]).await.unwrap_err(),
        "are solved",
    );
    assert_eq!(
        app.run(&["export", "ctf", "scoreboard"]).await,
        "pos,team,score,mileage,solves\n1,red,50,0,1\n"
    );
}

async fn no_exported_cell_is_a_formula(app: App) {
    app.create("gig", json!({"capacity": 20_000, "price": 5})).await;
    let users = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "a;=1", "007", "안나, \"x\""];
    let requests = users
        .map(Value::from)
        .into_iter()
        .chain((0..5_000).map(Value::from))
        .map(|user| json!({"claim": {"user": user}}));
    app.service().post("gig/batch", json!({"requests": requests.collect::<Value>()})).await;
    for (what, user_column, first) in [("claims", 1, 0), ("ledger", 4, 1)] {
        let text = app.run(&["export", "gig", what]).await;
        let cells: Vec<_> = csv::Reader::from_reader(text.as_bytes())
            .records()
            .skip(first)
            .map(|row| row.unwrap()[user_column].to_owned())
            .collect();
        assert_eq!(cells.len(), 5_008);
        assert_eq!(cells[..8], ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "\t'=1", "a;'=1", "007", "안나, \"x\""]);

        let lines: Vec<Value> = app
            .run(&["export", "gig", what, "--format", "jsonl"])
            .await
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        assert_eq!(lines, app.admin().list(&format!("gig/{what}")).await);

        app.run(&["export", "gig", what, "--output", "out.xlsx"]).await;
        let mut workbook: Xlsx<_> = calamine::open_workbook(app.path("out.xlsx")).unwrap();
        assert!(workbook.worksheet_formula("Sheet1").unwrap().is_empty());
        let sheet = workbook.worksheet_range("Sheet1").unwrap();
        assert_eq!((sheet.height(), &sheet[(first + 1, 0)]), (5_009 + first, &Data::Float(2.0)));
        assert!(sheet.rows().skip(first + 1).zip(users).all(|(row, user)| row[user_column] == user));
    }
    assert_contains(
        app.try_run(&["export", "gig", "scoreboard", "--output", "out.xlsx"]).await.unwrap_err(),
        "has no",
    );
    assert!(app.path("out.xlsx").metadata().unwrap().len() > 0);
}

async fn a_link_is_good_for_one_resource(app: App) {
    for id in ["gig", "other"] {
        app.create(id, json!({"capacity": 9, "open_to_users": true})).await;
    }
    std::fs::write(
        app.path("people.csv"),
        "Guests\nName;E-mail\n=Ann;ann@example.com\n\nBob;bob@example.com\n",
    )
    .unwrap();
    let links =
        app.run(&["links", "gig", "people.csv", "--public-url", "https://tickets.example.com/"]).await;
    assert!(
        links.starts_with("Name,E-mail,link\n'=Ann,ann@example.com,https://tickets.example.com/r/gig#"),
        "{links}"
    );
    let bob = app.with(links.trim().rsplit('#').next().unwrap());
    assert_eq!(bob.post("gig/claims", json!({})).await["claim"]["user"], "bob@example.com");
    bob.post("other/claims", json!({})).await.is("forbidden");

    std::fs::write(app.path("people.csv"), "Ann\nBob\nAnn\n").unwrap();
    assert_contains(
        app.try_run(&["links", "gig", "people.csv"]).await.unwrap_err(),
        "row 3, column user: \"Ann\" is also in row 1",
    );
}

async fn a_rehearsal_checks_and_cleans_up(app: App) {
    let report = app.run(&["rehearse", "--users", "1000", "--connections", "100", "--waitlist", "5"]).await;
    let counts: Vec<_> =
        report.lines().skip(3).take(3).flat_map(|line| line.split_whitespace().take(2)).collect();
    assert_eq!(counts, ["accepted", "100", "waitlist_full", "895", "waitlisted", "5"]);
    assert_contains(&report, "█");
    assert_contains(&report, "ok: all 1002 ledger entries");
    assert!(app.admin().list("/v1/resources").await.is_empty());
}
