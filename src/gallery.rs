//! The example flows in `flows/`, built in so that they open wherever the program is installed.

use std::path::{Path, PathBuf};

use crate::diagnostics::{Error, ErrorKind, Result};
use crate::disk::commit::write_atomically;

pub struct Example {
    pub name: &'static str,
    pub title: &'static str,
    pub about: &'static str,
    /// The flow first, then its data.
    files: &'static [(&'static str, &'static [u8])],
}

macro_rules! example {
    ($name:literal, $title:literal, $about:literal, $($data:literal),+) => {
        Example {
            name: $name,
            title: $title,
            about: $about,
            files: &[
                (concat!($name, ".flow.json"), include_bytes!(concat!("../flows/", $name, "/", $name, ".flow.json"))),
                $(($data, include_bytes!(concat!("../flows/", $name, "/", $data)))),+
            ],
        }
    };
}

pub const EXAMPLES: &[Example] = &[
    example!("donuts", "Donuts", "Two flattens: every topping with every batter", "donuts.json"),
    example!("addresses", "Addresses", "A row for each of a person's addresses", "people.json"),
    example!("cars", "Cars", "Two fields out of a JSON column in Excel", "cars.xlsx"),
    example!("contacts", "Contacts", "An address as JSON text in a CSV file", "people.json"),
    example!("orders", "Orders", "Totals, a row count and one row per customer", "orders.jsonl"),
    example!("shipments", "Shipments", "XML with a bad record, filtered and reshaped", "shipments.xml"),
    example!("sales", "Sales", "A join, a split, a pivot and running totals", "sales.csv", "shops.json"),
    example!("stock", "Stock", "Two counts stacked, checked and looked up", "north.csv", "south.csv", "products.json"),
];

pub fn example(name: &str) -> Result<&'static Example> {
    let unknown = || Error::unknown(ErrorKind::Invalid, "example", name, EXAMPLES.iter().map(|example| example.name));
    EXAMPLES.iter().find(|example| example.name == name).ok_or_else(unknown)
}

impl Example {
    /// Gives the flow's path. A copy that is there already may have been edited, and is left alone.
    pub fn copy_into(&self, folder: &Path) -> Result<PathBuf> {
        let path = |file: &str| folder.join(self.name).join(file);
        self.files
            .iter()
            .filter(|(file, _)| !path(file).exists())
            .try_for_each(|(file, bytes)| write_atomically(&path(file), bytes))?;
        Ok(path(self.files[0].0))
    }
}
