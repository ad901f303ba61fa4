#include "extension/pg/result_set.h"

extern "C" {
#include "funcapi.h"
#include "utils/tuplestore.h"
}

namespace cleave::extension {

Datum return_rows(const Call& call, const Rows& rows) {
  pg_call(InitMaterializedSRF, call.info(), MAT_SRF_USE_EXPECTED_DESC);
  const auto* result = reinterpret_cast<ReturnSetInfo*>(call.info()->resultinfo);
  AttInMetadata* inputs = pg_call(TupleDescGetAttInMetadata, result->setDesc);
  std::vector<char*> texts;
  for (const Row& row : rows) {
    texts.clear();
    for (const Row::Field& field : row.fields()) {
      texts.push_back(field ? const_cast<char*>(field->c_str()) : nullptr);
    }
    pg_call([&] {
      tuplestore_puttuple(result->setResult, BuildTupleFromCStrings(inputs, texts.data()));
    });
  }
  return kVoid;
}

}  // namespace cleave::extension
