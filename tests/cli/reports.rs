//! The formats that CI systems and people read.

use crate::support::{Run, Sandbox};

const FORMATS: [&str; 7] = ["text", "json", "junit", "sarif", "github", "markdown", "html"];

/// Every outcome at once, and one mistake in the rules.
const EVERYTHING: &str = "\
tables:
  customers:
    primary_key: {columns: id, rely: true}
    not_null: [name, nmae]
  orders:
    primary_key: id
    unique: {columns: customer, where: total > 0}
    foreign_keys:
      - {columns: customer, references: customers}
    checks:
      positive: total > 0
      small: {expr: total < 100, severity: warn}
  returns:
    primary_key: id
  other:
    primry_key: id
";

pub fn shop() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("customers.csv", "id,name\n1,Ann\n1,Bo\n2,Cy\n").write("other.csv", "id\n1\n");
    sandbox.write("orders.csv", "id,customer,total\n1,1,5\n2,2,500\n3,9,-731\n");
    sandbox
}

fn render(sandbox: &Sandbox, rules: &str, format: &str) -> Run {
    sandbox.write("rules.yaml", rules);
    sandbox.run(&["check", "rules.yaml", "--format", format, "--show-values"])
}

#[test]
fn each_format_shows_every_outcome() {
    for format in ["junit", "sarif", "github", "markdown"] {
        let run = render(&shop(), EVERYTHING, format);
        assert_eq!(run.code, Some(2));
        insta::assert_snapshot!(format, run.stdout.replace(env!("CARGO_PKG_VERSION"), "VERSION"));
    }
}

/// Whether each format would turn a CI run red.
fn failures(rules: &str) -> [bool; 5] {
    let signs = [
        ("junit", ["<failure", "<error"]),
        ("sarif", ["\"level\": \"error\""; 2]),
        ("github", ["::error "; 2]),
        ("markdown", ["## ❌", "## 🛑"]),
        ("html", ["<header class=\"fail\"", "<header class=\"error\""]),
    ];
    signs.map(|(format, signs)| {
        let printed = render(&shop(), rules, format).stdout;
        signs.iter().any(|sign| printed.contains(sign))
    })
}

#[test]
fn whatever_fails_the_run_fails_in_every_format() {
    for rules in [
        "tables: [",
        "tables: {orders: {}}",
        "tables: {orders: {primary_key: id}, gone: {path: gone}}",
        "tables: {customers: {primary_key: {columns: id, rely: true, severity: warn}}}",
        // No row violates this key, but its parent's keys repeat.
        "tables: {other: {foreign_keys: {columns: id, references: customers(id), rely: true}}}",
    ] {
        assert_eq!(failures(rules), [true; 5], "{rules}");
    }
    let warns = "tables: {customers: {primary_key: {columns: id, severity: warn}}}";
    assert_eq!(failures(warns), [false; 5]);
}

#[test]
fn values_appear_only_on_request() {
    let sandbox = shop();
    for format in FORMATS {
        assert!(render(&sandbox, EVERYTHING, format).stdout.contains("-731"), "{format}");
        let plain = sandbox.run(&["check", "rules.yaml", "--format", format]).stdout;
        assert!(!plain.contains("-731") && plain.contains("orders.csv"), "{format}");
    }
}

#[test]
fn annotations_count_paths_from_the_checkout() {
    let sandbox = shop();
    sandbox
        .write("a, b/rules.yaml", "tables:\n  customers:\n    primary_key: id\n")
        .write("job/x", "");
    let printed = |format| {
        let mut command =
            sandbox.command(&["check", "../a, b/rules.yaml", "--data", "..", "--format", format]);
        command
            .current_dir(sandbox.path("job"))
            .env("GITHUB_WORKSPACE", sandbox.path("").canonicalize().unwrap());
        Run::from(command.output().unwrap()).stdout
    };
    assert!(printed("github").starts_with("::error file=a%2C b/rules.yaml,line=3,"));
    assert!(printed("sarif").contains("\"uri\": \"a%2C%20b/rules.yaml\""));
}

#[test]
fn a_value_cannot_become_markup_or_a_command() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "v\n\"<img src=x>\n::error::%0A ``` \u{1b}[2J\u{ffff}\"\n");
    let rules = "tables: {t: {checks: {'<b>|`': v = ''}}}";
    for format in ["junit", "html"] {
        let printed = render(&sandbox, rules, format).stdout;
        assert!(
            printed.contains("&lt;img src=x&gt;") && printed.contains("&lt;b&gt;|`"),
            "{printed}"
        );
        assert!(!printed.contains("<img") && !printed.contains(['\u{1b}', '\u{ffff}']));
    }
    let github = render(&sandbox, rules, "github").stdout;
    assert_eq!(github.lines().filter(|line| line.starts_with("::")).count(), 1);
    assert!(github.contains("%250A"));
    let markdown = render(&sandbox, rules, "markdown").stdout;
    assert!(markdown.contains("`` <b>\\|` ``") && markdown.contains("\n````text\n"), "{markdown}");
}

#[test]
fn markdown_fits_in_a_comment_however_much_fails() {
    let checks: String =
        (0..900).map(|number| format!("      c{number}: id > 9 + {number}\n")).collect();
    let printed =
        render(&shop(), &format!("tables:\n  orders:\n    checks:\n{checks}"), "markdown").stdout;
    assert!(
        printed.len() < 65_536 && printed.contains("900 failed") && printed.contains(" more, ")
    );
}

#[test]
fn the_page_draws_each_foreign_key_and_links_it_to_its_finding() {
    let page = render(&shop(), EVERYTHING, "html").stdout;
    assert_eq!(page.matches("<g class=\"card ").count(), 3);
    let (_, link) = page.split_once("<a class=\"link unsafe\" href=\"#").unwrap();
    let (id, _) = link.split_once('"').unwrap();
    let (_, finding) = page.split_once(&format!("id=\"{id}\"")).unwrap();
    insta::assert_snapshot!(finding.split_once("</details>").unwrap().0);
}

#[test]
fn mermaid_draws_keys_and_cardinalities() {
    let sandbox = shop();
    sandbox.write(
        "s.sql",
        "CREATE TABLE customers (id INT PRIMARY KEY, name STRING UNIQUE);
         CREATE TABLE `order \"lines\"` (`customer id` INT PRIMARY KEY REFERENCES customers RELY,
           pk DECIMAL(9, 0) REFERENCES customers);",
    );
    insta::assert_snapshot!(sandbox.run(&["list", "s.sql", "--format", "mermaid"]).stdout);
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let run = Sandbox::new().run(&["completions", shell]);
        assert!(run.code == Some(0) && run.stdout.contains("show-values"), "{shell}");
    }
}
