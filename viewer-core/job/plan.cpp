#include "viewer-core/job/plan.h"

#include "viewer-core/ingest/index.h"
#include "viewer-core/ingest/stored_value.h"

namespace candor {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobFrame, origin, end, period, recordings, events)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JobPlan, hash_of_files, frame, folders, losses)

size_t JobPlan::recordings_per_part() const { return (folders.size() + kMostParts - 1) / kMostParts; }

size_t JobPlan::part_count() const {
  return (folders.size() + recordings_per_part() - 1) / recordings_per_part();
}

Recording JobPlan::open(const std::string& result, const std::shared_ptr<const ResultFiles>& files,
                        uint32_t id) const {
  return {result + folders[required_id(id, folders.size() + 1) - 1], files};
}

std::string JobPlan::encode() const { return encode_value(*this); }
JobPlan JobPlan::decode(std::string_view bytes) { return decode_value<JobPlan>(bytes); }

JobPlan plan_job(const std::string& result) {
  const uint64_t hash_of_files = hash_of_every_file(result);
  const Assembly assembly = assemble({result});
  JobPlan plan{
      .hash_of_files = hash_of_files, .frame = frame_of(assembly.recordings), .losses = assembly.losses};
  for (const Recording& recording : assembly.recordings)
    plan.folders.push_back(recording.folder().substr(result.size()));
  return plan;
}

}  // namespace candor
