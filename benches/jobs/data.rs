//! Generates the benchmark's text inputs: nested orders, and a flat table of visits with long text keys and decimals.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};

fn order(random: &mut fastrand::Rng, id: usize) -> Value {
    let mut item = |_| {
        let tags: Vec<&str> =
            (0..random.usize(..4)).map(|_| random.choice(["gift", "fragile", "express", "café"]).unwrap()).collect();
        json!({ "sku": format!("SKU-{:04}", random.u32(..2000)), "qty": random.u32(1..10), "price": f64::from(random.u32(1..50_000)) / 100.0, "tags": tags })
    };
    let items: Vec<Value> = (0..id * 7 % 11).map(&mut item).collect();
    let (number, city) = (random.u32(..100_000), format!("Town {}", random.u32(..30)));
    let address =
        json!({ "street": format!("{} Mill Lane", random.u32(1..999)), "zip": format!("{:05}", random.u32(..99_999)) });
    let customer = json!({ "id": number, "name": format!("Customer {number}"), "city": city, "address": address });
    json!({ "id": id, "placed": format!("2026-{:02}-13T20:03:00Z", random.u32(1..13)), "customer": customer, "items": items, "note": "Leave at the door" })
}

pub fn write_orders(folder: &Path, count: usize) -> std::io::Result<()> {
    let create = |name: &str| File::create(folder.join(name)).map(BufWriter::new);
    let (mut lines, mut array, mut document, mut table) =
        (create("orders.jsonl")?, create("orders.json")?, create("reply.json")?, create("customers.csv")?);
    write!(array, "[")?;
    write!(document, r#"{{"count":{count},"data":["#)?;
    writeln!(table, "id,customer")?;
    let mut random = fastrand::Rng::with_seed(1);
    for id in 0..count {
        let order = order(&mut random, id);
        writeln!(lines, "{order}")?;
        for file in [&mut array, &mut document] {
            write!(file, "{}{order}", if id == 0 { "" } else { "," })?;
        }
        writeln!(table, "{id},\"{}\"", order["customer"].to_string().replace('"', "\"\""))?;
    }
    write!(document, "]}}")?;
    write!(array, "]")?;
    [lines, array, document, table].iter_mut().try_for_each(Write::flush)
}

/// Visits come in no order. There is an account for every ten, and a tenth of the accounts are not in `accounts.csv`.
pub fn write_visits(folder: &Path, count: usize) -> std::io::Result<()> {
    let create = |name: &str| File::create(folder.join(name)).map(BufWriter::new);
    let email = |account: usize| format!("person.{account}@mail{}.example.org", account % 40);
    let account_count = count.div_ceil(10);
    let mut accounts = create("accounts.csv")?;
    writeln!(accounts, "email,plan")?;
    for account in (0..account_count).filter(|account| account % 10 != 3) {
        writeln!(accounts, "{},plan {}", email(account), account % 6)?;
    }
    let mut visits = create("visits.csv")?;
    writeln!(visits, "id,seen,email,country,device,seconds,paid")?;
    let mut random = fastrand::Rng::with_seed(2);
    for id in 0..count {
        let seen = format!("2026-{:02}-{:02}T{:02}:17:05Z", random.u32(1..13), random.u32(1..29), random.u32(..24));
        let email = email(random.usize(..account_count));
        let country = random.u32(..60);
        let device = random.choice(["phone", "tablet", "desktop"]).unwrap();
        let seconds = if random.u32(..20) == 0 { String::new() } else { random.u32(..4000).to_string() };
        let paid = format!("{}.{:02}", random.u32(..900), random.u32(..100));
        writeln!(visits, "{id},{seen},{email},Country {country},{device},{seconds},{paid}")?;
    }
    accounts.flush()?;
    visits.flush()
}
