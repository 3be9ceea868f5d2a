// Finds the cases that a run's baseline checked and the run itself does not. Such a result is
// `lost`. In a schedule it stays so from run to run, until the case is checked again or the loss is
// accepted. Every function works within the caller's transaction.
#pragma once

#include <string>
#include <vector>

#include "server/store/runs.h"

namespace gradgate {

// Records in `result`, of `run`, how its verdict differs from that of `before` in the baseline.
void CompareVerdicts(const v1::Result& before, const db::RunRow& run, v1::Result& result);

// A skipped result for each case of the baseline that `spec` asks for and that has no result in
// `run`. All of the run's results must have been saved.
std::vector<v1::Result> VanishedCases(Transaction& store, const db::RunRow& run,
                                      const v1::RunSpec& spec);

// Accepts the lost results of `run` that `subjects` select, there and in the latest run of its
// schedule. Returns how many `run` had.
int AcceptLostCases(Transaction& store, const db::RunRow& run,
                    const google::protobuf::RepeatedPtrField<std::string>& subjects);

}  // namespace gradgate
