#include "server/store/history.h"

#include "server/store/timestamp.h"

namespace gradgate::db {
namespace {

// `sql` selects number, baseline and description.
std::vector<SeriesRow> SelectSeries(Transaction& store, std::string_view sql,
                                    std::initializer_list<Value> parameters) {
  return store.Map(sql, parameters, [&](const Row& row) {
    return SeriesRow{row[0].Int(), row[1].Int(), store.Parse<v1::Series>(row[2])};
  });
}

}  // namespace

int64_t UpsertSeries(Transaction& store, const SeriesName& name, const v1::Series& description,
                     int64_t run, const v1::Comparison& latest, absl::Time now) {
  const auto row = store.First(
      "INSERT INTO series VALUES ((SELECT coalesce(max(number), 0) + 1 FROM series), "
      "$1, $2, $3, $4, $5, $6, $7) ON CONFLICT (schedule, key) DO UPDATE SET "
      "baseline = CASE WHEN $5 IN ($8, $9) THEN $3 ELSE series.baseline END, "
      "updated = $4, change = $5, ratio = $6, description = $7 RETURNING number",
      {name.schedule, name.key, run, now, latest.change(), latest.ratio(), description,
       v1::CHANGE_FASTER, v1::CHANGE_NO_BASELINE});
  return row ? (*row)[0].Int() : 0;
}

void SetBaseline(Transaction& store, int64_t series, int64_t run) {
  store.Run("UPDATE series SET baseline = $2, change = $3, ratio = 1 WHERE number = $1",
            {series, run, v1::CHANGE_SAME});
}

std::optional<SeriesBaseline> FindBaseline(Transaction& store, const SeriesName& name) {
  const auto row =
      store.First("SELECT number, baseline FROM series WHERE schedule = $1 AND key = $2",
                  {name.schedule, name.key});
  if (!row) return std::nullopt;
  return SeriesBaseline{(*row)[0].Int(), (*row)[1].Int()};
}

std::vector<SeriesRow> ListSeries(Transaction& store, const std::string& schedule) {
  return SelectSeries(store,
                      "SELECT number, baseline, description FROM series "
                      "WHERE $1 IN ('', schedule) ORDER BY key, schedule",
                      {schedule});
}

std::vector<SeriesRow> SeriesWithPointOf(Transaction& store, const std::string& schedule,
                                         int64_t run) {
  return SelectSeries(
      store,
      "SELECT number, baseline, description FROM series WHERE schedule = $1 AND EXISTS "
      "(SELECT 1 FROM points WHERE points.series = series.number AND points.run = $2)",
      {schedule, run});
}

std::vector<Slowdown> Slowdowns(Transaction& store, int limit) {
  return store.Map(
      "SELECT description, ratio FROM series JOIN schedules ON name = series.schedule "
      "WHERE change = $1 AND EXISTS (SELECT 1 FROM points WHERE points.series = series.number "
      "AND run >= finished_run) ORDER BY ratio DESC LIMIT $2",
      {v1::CHANGE_SLOWER, limit},
      [&](const Row& row) { return Slowdown{store.Parse<v1::Series>(row[0]), row[1].Real()}; });
}

void InsertPoint(Transaction& store, int64_t series, int64_t run, const v1::Series::Point& point,
                 bool steady, absl::Time now) {
  store.Run("INSERT INTO points VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
            {series, run, now, point.seconds(), steady, point});
}

std::vector<PointRow> LatestPoints(Transaction& store, int64_t series, int limit) {
  return store.Map("SELECT run, point FROM points WHERE series = $1 ORDER BY run DESC LIMIT $2",
                   {series, limit}, [&](const Row& row) {
                     return PointRow{row[0].Int(), store.Parse<v1::Series::Point>(row[1])};
                   });
}

std::vector<double> LatestSeconds(Transaction& store, int64_t series, int64_t before_run,
                                  int limit) {
  return store.Map(
      "SELECT seconds FROM points WHERE series = $1 AND run < $2 ORDER BY run DESC LIMIT $3",
      {series, before_run, limit}, [](const Row& row) { return row[0].Real(); });
}

std::vector<v1::Series::Point> BaselinePoints(Transaction& store, const SeriesBaseline& baseline,
                                              int64_t before_run, int limit) {
  return store.Messages<v1::Series::Point>(
      "SELECT point FROM points WHERE series = $1 AND run < $3 "
      "AND (run = $2 OR (run > $2 AND steady = 1)) ORDER BY run LIMIT $4",
      {baseline.series, baseline.run, before_run, limit});
}

void InsertMute(Transaction& store, const std::string& subjects, absl::Time until,
                const std::string& reason) {
  store.Run("INSERT INTO mutes VALUES ($1, $2, $3)", {subjects, until, reason});
}

bool DeleteMute(Transaction& store, const std::string& subjects) {
  return store.First("DELETE FROM mutes WHERE subjects = $1 RETURNING 1", {subjects}).has_value();
}

void DeleteExpiredMutes(Transaction& store, absl::Time now) {
  store.Run("DELETE FROM mutes WHERE until <= $1", {now});
}

v1::Mutes ActiveMutes(Transaction& store, absl::Time now) {
  v1::Mutes mutes;
  for (const Row& row :
       store.Run("SELECT subjects, until, reason FROM mutes WHERE until > $1 ORDER BY 1", {now})) {
    v1::Mute& mute = *mutes.add_mutes();
    mute.set_subjects(row[0].Text());
    *mute.mutable_until() = TimestampOf(row[1].Time());
    mute.set_reason(row[2].Text());
  }
  return mutes;
}

std::vector<std::string> MutedSelectors(Transaction& store, absl::Time now) {
  return store.Map("SELECT subjects FROM mutes WHERE until > $1", {now},
                   [](const Row& row) { return row[0].Text(); });
}

}  // namespace gradgate::db
