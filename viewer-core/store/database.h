// A thin layer over SQLite.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "schemas/base/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace candor {

/// The index is only a cache, so the answer to this is to build it again.
class DamagedIndex : public Error {
 public:
  using Error::Error;
};

class CannotWriteIndex : public Error {
 public:
  using Error::Error;
};

using SqlValue = std::variant<std::monostate, int64_t, double, std::string>;

struct Blob {
  std::string_view bytes;
};

class Statement {
 public:
  explicit Statement(sqlite3_stmt* handle);

  /// Starts the statement again with these parameters.
  template <class... Values>
  Statement& with(const Values&... values) {
    reset();
    int position = 0;
    (bind(++position, values), ...);
    return *this;
  }
  template <class... Values>
  void run(const Values&... values) {
    with(values...).step();
  }
  void bind(int position, std::integral auto value) { bind_integer(position, static_cast<int64_t>(value)); }
  void run_integers(std::span<const int64_t> values);

  /// False after the last row.
  bool step();
  int64_t integer(int column) const;
  double real(int column) const;
  std::string text(int column) const { return std::string(bytes(column)); }
  /// Valid until the next step.
  std::string_view bytes(int column) const;
  SqlValue value(int column) const;
  bool is_null(int column) const;
  std::vector<std::string> column_names() const;

 private:
  void reset();
  void bind_integer(int position, int64_t value);
  void bind(int position, double value);
  void bind(int position, std::string_view value);
  void bind(int position, Blob value);
  void bind(int position, std::nullopt_t);
  void bind(int position, const std::string& value) { bind(position, std::string_view(value)); }
  template <class T>
  void bind(int position, const std::optional<T>& value) {
    value ? bind(position, *value) : bind(position, std::nullopt);
  }

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

class Database {
 public:
  /// An index is written once under a temporary name and never changed, so neither way takes locks.
  static Database create(const std::string& path);
  static Database open_read_only(const std::string& path);

  void execute(const std::string& sql);
  Statement prepare(const std::string& sql) const;
  /// Refuses anything but one statement that reads this database.
  Statement prepare_user_query(const std::string& sql) const;
  /// The first column of the first row; zero if there is none.
  int64_t integer(const std::string& sql) const;

 private:
  Database(const std::string& path, int flags);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

/// Inserts rows of integers many at a time, which is several times faster than one by one.
class BulkInsert {
 public:
  BulkInsert(const Database& database, const std::string& table, size_t columns);
  void add(std::initializer_list<int64_t> values, std::span<const uint64_t> more = {});
  void flush();

 private:
  size_t columns_;
  Statement one_;
  Statement many_;
  std::vector<int64_t> pending_;
};

}  // namespace candor
