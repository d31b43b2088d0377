// Built once for each instruction set, by Highway.
#include "cpu/kernels.hpp"

// Before any target is chosen, so that these stay plain code that every target can inline.
#include "core/block_encoder.hpp"
#include "core/stage.hpp"
#include "cpu/loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/team-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace cubelet::cpu::HWY_NAMESPACE {

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

// A type of its own for each target, or they would share one copy of the loops, built for none.
struct Surveyor : Loops {};

CUBELET_ENTRY_POINT BlockSurvey run_survey(const View& block, const MissingRule& rule) {
  Surveyor team;
  return survey_block(team, block, rule);
}

CUBELET_ENTRY_POINT KeyRange run_keys_between(const View& block, const MissingRule& rule,
                                              KeyRange outer) {
  Surveyor team;
  return cubelet::keys_between(team, block, rule, outer);
}

template <class Real>
struct Entries {
  CUBELET_ENTRY_POINT static void sample(Workspace& workspace, const Batch& batch,
                                         const BlockJob& job, GramParts* parts) {
    Team<Real> team(workspace);
    sample_block(team, job, batch.maps[job.map_index], batch.bases_of<Real>().data(), parts);
  }

  CUBELET_ENTRY_POINT static void encode(Workspace& workspace, const Batch& batch,
                                         const BlockJob& job, BlockCode& code) {
    Team<Real> team(workspace);
    BlockEncoder(team, job, batch.maps[job.map_index], batch.bases_of<Real>().data(), code).run();
  }

  CUBELET_ENTRY_POINT static void decode(Workspace& workspace, const Batch& batch,
                                         const BlockJob& job, const BlockCode& code,
                                         const std::byte* pieces) {
    Team<Real> team(workspace);
    decode_block(team, job, batch.maps[job.map_index], batch.bases_of<Real>().data(), code, pieces);
  }

  CUBELET_ENTRY_POINT static void transform(Workspace& workspace, Stage stage, const Batch& batch,
                                            const BlockJob& job, const View& output) {
    Team<Real> team(workspace);
    transform_block(team, stage, job, batch.bases_of<Real>().data(), output);
  }
};

void run_sample(Workspace& workspace, const Batch& batch, const BlockJob& job, GramParts* parts) {
  (batch.wide ? Entries<double>::sample : Entries<float>::sample)(workspace, batch, job, parts);
}

void run_encode(Workspace& workspace, const Batch& batch, const BlockJob& job, BlockCode& code) {
  (batch.wide ? Entries<double>::encode : Entries<float>::encode)(workspace, batch, job, code);
}

void run_decode(Workspace& workspace, const Batch& batch, const BlockJob& job,
                const BlockCode& code, const std::byte* pieces) {
  (batch.wide ? Entries<double>::decode : Entries<float>::decode)(workspace, batch, job, code,
                                                                  pieces);
}

void run_transform(Workspace& workspace, Stage stage, const Batch& batch, const BlockJob& job,
                   const View& output) {
  (batch.wide ? Entries<double>::transform : Entries<float>::transform)(workspace, stage, batch,
                                                                        job, output);
}

}  // namespace cubelet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cubelet::cpu {

HWY_EXPORT(target_name);
HWY_EXPORT(run_survey);
HWY_EXPORT(run_keys_between);
HWY_EXPORT(run_sample);
HWY_EXPORT(run_encode);
HWY_EXPORT(run_decode);
HWY_EXPORT(run_transform);

const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

BlockSurvey survey(const View& block, const MissingRule& rule) {
  return HWY_DYNAMIC_DISPATCH(run_survey)(block, rule);
}

KeyRange keys_between(const View& block, const MissingRule& rule, KeyRange outer) {
  return HWY_DYNAMIC_DISPATCH(run_keys_between)(block, rule, outer);
}

void sample(Workspace& workspace, const Batch& batch, const BlockJob& job, GramParts* parts) {
  HWY_DYNAMIC_DISPATCH(run_sample)(workspace, batch, job, parts);
}

void encode(Workspace& workspace, const Batch& batch, const BlockJob& job, BlockCode& code) {
  HWY_DYNAMIC_DISPATCH(run_encode)(workspace, batch, job, code);
}

void decode(Workspace& workspace, const Batch& batch, const BlockJob& job, const BlockCode& code,
            const std::byte* pieces) {
  HWY_DYNAMIC_DISPATCH(run_decode)(workspace, batch, job, code, pieces);
}

void transform(Workspace& workspace, Stage stage, const Batch& batch, const BlockJob& job,
               const View& output) {
  HWY_DYNAMIC_DISPATCH(run_transform)(workspace, stage, batch, job, output);
}

}  // namespace cubelet::cpu
#endif
