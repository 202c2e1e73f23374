#include <sqlite3.h>

#include <map>

#include "base/file.h"
#include "base/path.h"
#include "manager/storage.h"

namespace sandboxctl::manager {
namespace {

constexpr const char* kDatabaseName = "server.db";

/// Each `record` is in the encoding of base/wire.h, so this version is that of storage.h's structs too.
constexpr int kSchemaVersion = 1;
constexpr const char* kSchema = R"(
  CREATE TABLE keys (id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, record BLOB NOT NULL);
  CREATE TABLE sandboxes (id TEXT PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE runs (run TEXT PRIMARY KEY, tenant TEXT NOT NULL, sandbox TEXT NOT NULL, record BLOB NOT NULL);
  CREATE INDEX runs_by_tenant ON runs (tenant);
  CREATE INDEX runs_by_sandbox ON runs (sandbox);
)";

template <auto kRelease>
using Releaser = std::integral_constant<decltype(kRelease), kRelease>;

struct Blob {
  std::string bytes;
};
using SqlValue = std::variant<std::string_view, Blob, int64_t>;
using SqlValues = std::initializer_list<SqlValue>;

class SqliteStorage final : public Storage {
 public:
  Result<> open(const std::string& path) {
    path_ = path;
    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    database_.reset(opened);
    if (status != SQLITE_OK) return failure();
    sqlite3_busy_timeout(opened, 10'000);
    if (TRY(version()) == 0) TRY(make_schema());
    if (const int found = TRY(version()); found != kSchemaVersion) {
      return fail(strf("{} is in format {}, and this sandboxctl knows {}", path, found, kSchemaVersion),
                  "use the newer sandboxctl that wrote it");
    }
    // A sandbox's variables must not outlive it in free pages.
    return script("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -1024");
  }

  Result<> add_key(const KeyRecord& key) override {
    return transact(Survives::kPowerCut, [&] {
      return change("INSERT INTO keys VALUES (?, ?, ?)", {key.id, key.hash, Blob{wire::encode(key)}});
    });
  }

  Result<> revoke_key(const std::string& id, api::Moment when) override {
    return transact(Survives::kPowerCut, [&]() -> Result<> {
      auto key = TRY(key_with_id(id));
      if (!key || key->revoked) return {};
      key->revoked = when;
      return change("UPDATE keys SET record = ? WHERE id = ?", {Blob{wire::encode(*key)}, id});
    });
  }

  Result<std::optional<KeyRecord>> key_with_hash(const std::string& hash) override {
    return one<KeyRecord>("SELECT record FROM keys WHERE hash = ?", hash);
  }

  Result<std::optional<KeyRecord>> key_with_id(const std::string& id) override {
    return one<KeyRecord>("SELECT record FROM keys WHERE id = ?", id);
  }

  Result<std::vector<KeyRecord>> keys() override {
    return all<KeyRecord>("SELECT record FROM keys ORDER BY rowid", {});
  }

  Result<> put_sandbox(const SandboxRecord& sandbox, Survives survives) override {
    const api::SandboxInfo& info = sandbox.info;
    const RunRecord run = latest_run_of(sandbox);
    return transact(survives, [&]() -> Result<> {
      TRY(change("INSERT OR REPLACE INTO sandboxes VALUES (?, ?)", {info.id, Blob{wire::encode(sandbox)}}));
      return change("INSERT INTO runs VALUES (?, ?, ?, ?) ON CONFLICT (run) DO UPDATE SET record = excluded.record",
                    {run.run, run.tenant, run.sandbox, Blob{wire::encode(run)}});
    });
  }

  Result<> remove_sandbox(const std::string& id) override { return change("DELETE FROM sandboxes WHERE id = ?", {id}); }

  Result<std::vector<SandboxRecord>> sandboxes() override {
    return all<SandboxRecord>("SELECT record FROM sandboxes", {});
  }

  Result<std::optional<RunRecord>> find_run(const std::string& run) override {
    return one<RunRecord>("SELECT record FROM runs WHERE run = ?", run);
  }

  Result<std::vector<RunRecord>> runs(const std::string& tenant, const std::string& sandbox, size_t most) override {
    const auto limit = static_cast<int64_t>(most);
    if (sandbox.empty()) {
      return all<RunRecord>("SELECT record FROM runs WHERE tenant = ? ORDER BY rowid DESC LIMIT ?", {tenant, limit});
    }
    return all<RunRecord>("SELECT record FROM runs WHERE +tenant = ? AND sandbox = ? ORDER BY rowid DESC LIMIT ?",
                          {tenant, sandbox, limit});
  }

  Result<std::vector<std::string>> run_ids(const std::string& after, size_t most) override {
    return query("SELECT run FROM runs WHERE run > ? ORDER BY run LIMIT ?", {after, static_cast<int64_t>(most)});
  }

  Result<> remove_run(const std::string& run) override { return change("DELETE FROM runs WHERE run = ?", {run}); }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, Releaser<sqlite3_finalize>>;

  Failure failure() const { return fail(strf("cannot use {}: {}", path_, sqlite3_errmsg(database_.get()))); }

  Result<> script(const std::string& sql) {
    return sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK ? Result<>() : failure();
  }

  /// The first column of each row. `sql` is a literal, by whose address its statement is kept.
  Result<std::vector<std::string>> query(const char* sql, SqlValues values) {
    Statement& kept = statements_[sql];
    if (!kept) {
      sqlite3_stmt* made = nullptr;
      if (sqlite3_prepare_v2(database_.get(), sql, -1, &made, nullptr) != SQLITE_OK) return failure();
      kept.reset(made);
    }
    const std::unique_ptr<sqlite3_stmt, Releaser<sqlite3_reset>> in_use(kept.get());
    int place = 0;
    for (const SqlValue& value : values) {
      if (bind(kept.get(), ++place, value) != SQLITE_OK) return failure();
    }
    std::vector<std::string> rows;
    for (int status = sqlite3_step(kept.get()); status != SQLITE_DONE; status = sqlite3_step(kept.get())) {
      if (status != SQLITE_ROW) return failure();
      const auto* bytes = static_cast<const char*>(sqlite3_column_blob(kept.get(), 0));
      rows.emplace_back(std::string_view(bytes, static_cast<size_t>(sqlite3_column_bytes(kept.get(), 0))));
    }
    return rows;
  }

  static int bind(sqlite3_stmt* statement, int place, const SqlValue& value) {
    if (const auto* number = std::get_if<int64_t>(&value)) return sqlite3_bind_int64(statement, place, *number);
    if (const auto* blob = std::get_if<Blob>(&value)) {
      return sqlite3_bind_blob64(statement, place, blob->bytes.data(), blob->bytes.size(), SQLITE_STATIC);
    }
    const std::string_view text = std::get<std::string_view>(value);
    return sqlite3_bind_text64(statement, place, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
  }

  Result<> change(const char* sql, SqlValues values) {
    TRY(query(sql, values));
    return {};
  }

  template <typename T>
  Result<std::vector<T>> all(const char* sql, SqlValues values) {
    const std::vector<std::string> rows = TRY(query(sql, values));
    std::vector<T> records;
    records.reserve(rows.size());
    for (const std::string& row : rows) {
      auto record = wire::decode<T>(row);
      if (!record) return fail(path_ + " holds a damaged record", "restore the file from a backup");
      records.push_back(*std::move(record));
    }
    return records;
  }

  template <typename T>
  Result<std::optional<T>> one(const char* sql, std::string_view key) {
    std::vector<T> records = TRY(all<T>(sql, {key}));
    return records.empty() ? std::nullopt : std::optional(std::move(records[0]));
  }

  Result<> transact(Survives survives, const std::function<Result<>()>& work) {
    const bool syncs = survives == Survives::kPowerCut;
    if (syncs) TRY(script("PRAGMA synchronous = FULL"));
    Result<> done = change("BEGIN IMMEDIATE", {});
    if (done) done = work();
    if (done) done = change("COMMIT", {});
    if (!done) std::ignore = script("ROLLBACK");
    if (syncs) TRY(script("PRAGMA synchronous = NORMAL"));
    return done;
  }

  Result<int> version() { return std::stoi(TRY(query("PRAGMA user_version", {})).at(0)); }

  Result<> make_schema() {
    // Changing the journal's mode does not wait for another process that is doing the same.
    Result<> changed = script("PRAGMA journal_mode = WAL");
    for (int tries = 0; !changed && sqlite3_errcode(database_.get()) == SQLITE_BUSY && tries < 500; ++tries) {
      sqlite3_sleep(10);
      changed = script("PRAGMA journal_mode = WAL");
    }
    TRY(changed);
    return transact(Survives::kPowerCut, [&]() -> Result<> {
      if (TRY(version()) != 0) return {};
      return script(strf("{} PRAGMA user_version = {}", kSchema, kSchemaVersion));
    });
  }

  std::string path_;
  std::unique_ptr<sqlite3, Releaser<sqlite3_close>> database_;
  std::map<const char*, Statement> statements_;
};

}  // namespace

Result<std::unique_ptr<Storage>> open_sqlite_storage(const StateDirectory& state) {
  const Fd folder = TRY(state.folder(kServerFolder));
  // SQLite gives its other files the mode of this one.
  TRY(open_at(folder.get(), kDatabaseName, O_RDWR | O_CREAT, 0600));
  auto storage = std::make_unique<SqliteStorage>();
  TRY(storage->open(join_path(join_path(state.path(), kServerFolder), kDatabaseName)));
  return storage;
}

}  // namespace sandboxctl::manager
