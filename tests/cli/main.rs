//! End-to-end tests: the real binary, on files in a temporary folder. One binary keeps linking short.

mod delta_writer;
mod iceberg_writer;
mod support;

mod concurrent_writers;
mod ddl;
mod delta;
mod discover;
mod example;
mod formats;
mod iceberg;
mod imports;
mod keys;
mod list;
mod merging;
mod parquet;
mod parquet_pages;
mod predicates;
mod rejects;
mod rely;
mod report_files;
mod reports;
mod rules;
mod selection;
mod since;
mod terminal;
mod text_files;
