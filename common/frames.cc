#include "common/frames.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "common/limits.h"

namespace gradgate {
namespace {

template <typename Transfer>
bool TransferAll(char* bytes, size_t size, Transfer transfer) {
  while (size > 0) {
    const ssize_t done = TEMP_FAILURE_RETRY(transfer(bytes, size));
    if (done <= 0) return false;
    bytes += done;
    size -= done;
  }
  return true;
}

}  // namespace

bool WriteFrame(int socket, const google::protobuf::MessageLite& message) {
  std::string frame(sizeof(uint32_t), '\0');
  if (!message.AppendToString(&frame)) return false;
  const auto size = static_cast<uint32_t>(frame.size() - sizeof(uint32_t));
  std::memcpy(frame.data(), &size, sizeof size);
  return TransferAll(frame.data(), frame.size(), [&](const char* bytes, size_t left) {
    return send(socket, bytes, left, MSG_NOSIGNAL);
  });
}

bool ReadFrame(int socket, google::protobuf::MessageLite& message) {
  const auto receive = [&](char* bytes, size_t left) { return recv(socket, bytes, left, 0); };
  uint32_t size = 0;
  if (!TransferAll(reinterpret_cast<char*>(&size), sizeof size, receive)) return false;
  if (size > kMaxMessageBytes) return false;
  std::string bytes(size, '\0');
  return TransferAll(bytes.data(), size, receive) && message.ParseFromString(bytes);
}

}  // namespace gradgate
