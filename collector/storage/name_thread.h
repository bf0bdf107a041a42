// The thread that reads symbol tables, so that a slow file system under the binaries costs only names.
//
// A read may never return. So `finish` can give up, and leave the thread behind until the process exits. For
// that the thread shares the ownership of all that it uses, and reaches the result and the ledger only
// through a NamesFile, which `finish` closes.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "collector/storage/ledger.h"
#include "collector/storage/name_request.h"
#include "collector/storage/writer_settings.h"

namespace candor {

/// One thread at a time calls it. What it drops or gives up on becomes `names_not_kept`.
class NameThread {
 public:
  NameThread(const std::string& names_path, Ledger& ledger, const WriterSettings& settings);
  ~NameThread() { finish(); }
  NameThread(const NameThread&) = delete;
  NameThread& operator=(const NameThread&) = delete;

  /// Neither reads nor closes a file of `request`.
  void submit(NameRequest request);
  /// Waits for the queued names, for as long as the settings allow.
  void finish();

 private:
  class Work;

  Ledger& ledger_;
  std::shared_ptr<Work> work_;
  std::thread thread_;
};

}  // namespace candor
