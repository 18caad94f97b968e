//! What lies between a file's bytes and its rows: archives, encodings and Parquet's own types.

use std::io::{Cursor, Write};
use std::sync::Arc;

use encoding_rs::{SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
use parquet::data_type::{ByteArrayType, DataType, FixedLenByteArrayType, Int32Type, Int64Type, Int96, Int96Type};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use serde_json::json;
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::project::{Project, sink, source};

pub fn zip_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_zip_archive_is_read_like_a_folder() {
    let project = Project::new();
    let members: [(&str, &[u8]); 4] = [
        ("data/b.csv", b"item,n\nbolt,2\n"),
        ("data/a.csv", b"item,n\nnut,1\n"),
        ("__MACOSX/data/._a.csv", b"\0\x05\x16\x07"),
        ("README.txt", b"Stock by item\n"),
    ];
    project.write("in.zip", zip_of(&members));
    assert_eq!(project.rows_of("in.zip"), "{\"item\":\"nut\",\"n\":1}\n{\"item\":\"bolt\",\"n\":2}\n");
    assert_eq!(project.rows_of("in.zip/data/b*.csv"), "{\"item\":\"bolt\",\"n\":2}\n");
}

/// Changes the unpacked size that an archive's directory gives for its only member.
fn with_stated_size(mut zip: Vec<u8>, size: u32) -> Vec<u8> {
    let entry = zip.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    zip[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
    zip
}

#[test]
fn an_archive_is_refused_past_the_limit_whatever_it_says_of_itself() {
    let project = Project::new();
    let zip = zip_of(&[("a.csv", format!("n\n{}", "1\n".repeat(1000)).as_bytes())]);
    project.write("in.zip", with_stated_size(zip.clone(), 4_000_000_000));
    project.call(&["preview", "in.zip"]).fails(1, "it unpacks to 4.0 GB, and the limit is");
    project.write("in.zip", with_stated_size(zip, 10));
    project.call(&["preview", "in.zip"]).fails(1, "cannot read in.zip/a.csv");
}

#[test]
fn an_ordinary_windows_file_gives_its_letters() {
    let texts = [
        (WINDOWS_1252, "£3.50"),
        (WINDOWS_1252, "20°C"),
        (WINDOWS_1252, "5 € – ½ off"),
        (WINDOWS_1252, "it’s “new”"),
        (WINDOWS_1252, "São João"),
        (WINDOWS_1252, "à la crème"),
        (WINDOWS_1252, "Århus på ø"),
        (WINDOWS_1252, "Hélène"),
        (WINDOWS_1252, "Tromsø"),
        (WINDOWS_1250, "Příchozí úhrada převodem na účet"),
        (WINDOWS_1250, "Opłata za prowadzenie rachunku w Łodzi i Gdańsku zwiększona o część"),
        (WINDOWS_1251, "Оплата по счёту за январь"),
        (SHIFT_JIS, "東京都の売上です"),
    ];
    let project = Project::new();
    for (encoding, text) in texts {
        project.write("in.csv", encoding.encode(&format!("id,text\r\n1,{text}\r\n")).0);
        assert_eq!(project.rows_of("in.csv"), format!("{{\"id\":1,\"text\":\"{text}\"}}\n"));
    }
}

#[test]
fn a_byte_that_the_guessed_encoding_does_not_use_stops_the_run() {
    Project::new().write("in.csv", b"name\nM\x81ller\n").call(&["preview", "in.csv"]).fails(1, "set `encoding`");
}

#[test]
fn utf_16_that_is_cut_inside_a_character_stops_the_run() {
    let project = Project::new();
    let complete: Vec<u8> = "\u{feff}item,n\nnut,12".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("in.csv", &complete[..complete.len() - 1]);
    project.call(&["preview", "in.csv"]).fails(1, "in.csv, line 2: some bytes here are not text");
}

#[test]
fn a_sink_writes_another_encoding_or_names_the_character_that_it_lacks() {
    let project = Project::new();
    project.flow(&[source("in.csv"), json!({ "kind": "sink", "path": "out.csv", "encoding": "windows-1252" })]);
    project.write("in.csv", "town\nKöln €\n").run().ok();
    assert_eq!(std::fs::read(project.path("out.csv")).unwrap(), b"town\nK\xf6ln \x80\n");
    project.write("in.csv", "town\nŁódź\n").run().fails(1, "the encoding has no \"Ł\"");
}

type Group<'a> = SerializedRowGroupWriter<'a, Vec<u8>>;

fn parquet_of(columns: &str, fill: impl FnOnce(&mut Group)) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message rows {{ {columns} }}")).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    fill(&mut group);
    group.close().unwrap();
    file.into_inner().unwrap()
}

fn put<T: DataType>(group: &mut Group, value: T::T) {
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(&[value], None, None).unwrap();
    column.close().unwrap();
}

#[test]
fn parquet_types_read_as_the_specification_says() {
    const JULIAN_DAY_OF_9999_12_31: u32 = 5_373_484;
    let columns = "required int96 until; required binary state (ENUM); required fixed_len_byte_array(16) id (UUID);
        required fixed_len_byte_array(12) term (INTERVAL); required int32 n; required int32 n;
        required int64 open (TIMESTAMP(MICROS,true));";
    let file = parquet_of(columns, |group| {
        put::<Int96Type>(group, Int96::from(vec![0, 0, JULIAN_DAY_OF_9999_12_31]));
        put::<ByteArrayType>(group, "OPEN".into());
        put::<FixedLenByteArrayType>(group, Vec::from_iter(0..16).into());
        put::<FixedLenByteArrayType>(group, [14_u32, 3, 1500].map(u32::to_le_bytes).concat().into());
        put::<Int32Type>(group, 1);
        put::<Int32Type>(group, 2);
        put::<Int64Type>(group, i64::MAX);
    });
    let expected = json!({
        "until": "9999-12-31T00:00:00Z",
        "state": "OPEN",
        "id": "00010203-0405-0607-0809-0a0b0c0d0e0f",
        "term": "P14M3DT1.500S",
        "n": 1,
        "n_2": 2,
        "open": "infinity",
    });
    assert_eq!(Project::new().write("in.parquet", file).rows_of("in.parquet"), format!("{expected}\n"));
}

#[test]
fn a_folder_that_spark_wrote_gives_its_partitions_and_none_of_its_leftovers() {
    let part = |n| parquet_of("required int32 n;", |group| put::<Int32Type>(group, n));
    let project = Project::new();
    project
        .write("in/year=2023/town=New%20York/part-0.snappy.parquet", part(1))
        .write("in/year=2024/town=__HIVE_DEFAULT_PARTITION__/part-0.snappy.parquet", part(2))
        .write("in/year=2024/town=__HIVE_DEFAULT_PARTITION__/.part-0.snappy.parquet.crc", "crc")
        .write("in/_temporary/0/part-1.snappy.parquet", part(3))
        .write("in/_SUCCESS", "");
    let expected = "{\"n\":1,\"year\":2023,\"town\":\"New York\"}\n{\"n\":2,\"year\":2024,\"town\":null}\n";
    project.flow(&[source("in"), sink("out.jsonl")]).run().ok();
    assert_eq!(project.read("out.jsonl"), expected);
}
