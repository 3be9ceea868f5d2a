// Narrows a projection that disagrees down to one wrong entry, by halving the support of u and then
// of v. Keeps no state between calls.
#pragma once

#include "engine/numeric/projector.h"
#include "engine/numeric/verify_entry.h"

namespace gradgate::numeric {

// Costs about 4·log2(inputs) + log2(outputs) calls, and one VerifyEntry. If that entry is correct,
// verifies its whole column and then the whole projection. Only those show a derivative that is not
// linear in the cotangent, or one that is slightly wrong everywhere.
EntryResult Locate(Projector& projector, const Vector& u, const Vector& v, Rules rules,
                   Random& random);

// The same, for a `u` that already moves a single input.
EntryResult LocateOutput(Projector& projector, const Vector& u, const Vector& v,
                         EntryOptions options, Random& random);

}  // namespace gradgate::numeric
