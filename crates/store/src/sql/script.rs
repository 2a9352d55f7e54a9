//! Several statements as one text, for MySQL.
//!
//! Prepared statements cost a round trip each, and binding a row's parameters costs the server more than
//! parsing them. Nothing here needs escaping: a value that is not plainly harmless is written in hex.

use super::{Table, Value};

const FULL_AT_BYTES: usize = 1024 * 1024;

#[derive(Default)]
pub(super) struct Script {
    pub text: String,
    pub statements: usize,
    /// The statement that must match one row.
    pub fence: Option<usize>,
}

impl Script {
    pub fn is_full(&self) -> bool {
        self.text.len() >= FULL_AT_BYTES
    }

    fn begin_statement(&mut self) {
        if self.statements > 0 {
            self.text.push(';');
        }
        self.statements += 1;
    }

    /// Each `?` in `sql` stands for a value.
    pub fn push(&mut self, sql: &str, values: &[Value]) {
        self.begin_statement();
        let mut values = values.iter();
        for piece in sql.split('?') {
            self.text.push_str(piece);
            values.next().into_iter().for_each(|value| self.push_value(value));
        }
    }

    /// Adds rows until it is full, and returns the rest. Columns that are null in all of them are left out.
    pub fn push_rows<'a>(
        &mut self,
        table: &Table,
        replace: bool,
        mut rows: &'a [&'a [Value]],
    ) -> &'a [&'a [Value]] {
        self.begin_statement();
        let used: Vec<_> = (0..table.columns.len())
            .filter(|&column| rows.iter().any(|row| row[column] != Value::Null))
            .collect();
        self.text += &table
            .insert_into(replace, &used.iter().map(|&column| table.columns[column]).collect::<Vec<_>>());
        while let Some(row) = rows.split_off_first() {
            for (position, &column) in used.iter().enumerate() {
                self.text.push(if position == 0 { '(' } else { ',' });
                self.push_value(&row[column]);
            }
            self.text.push_str("),");
            if self.is_full() {
                break;
            }
        }
        self.text.pop();
        rows
    }

    fn push_value(&mut self, value: &Value) {
        let is_harmless = |byte: u8| byte.is_ascii_alphanumeric() || b" -_.:@,[]\"".contains(&byte);
        match value {
            Value::Null => self.text.push_str("NULL"),
            Value::Integer(number) => self.text.push_str(itoa::Buffer::new().format(*number)),
            Value::Text(text) if text.bytes().all(is_harmless) => self.text.extend(["'", text, "'"]),
            Value::Text(text) => self.text.extend(["_utf8mb4 X'", &const_hex::encode(text), "'"]),
            Value::Bytes(bytes) => self.text.extend(["X'", &const_hex::encode(bytes), "'"]),
        }
    }
}

#[test]
fn text_cannot_leave_its_literal() {
    let mut script = Script::default();
    script.push(
        "SELECT ?, ?, ?, ?",
        &["ann".into(), "'?\\".into(), Value::Integer(-1), Value::Bytes(vec![0, 255])],
    );
    assert_eq!(script.text, "SELECT 'ann', _utf8mb4 X'273f5c', -1, X'00ff'");
}
