// Messages on the socket between a worker and its executor: a 4-byte length, then the message.
#pragma once

#include "google/protobuf/message_lite.h"

namespace gradgate {

// The executor's end of the socket.
inline constexpr int kExecutorSocket = 3;

// Both block. They return false if the peer has closed the socket or sent a malformed frame.
bool WriteFrame(int socket, const google::protobuf::MessageLite& message);
bool ReadFrame(int socket, google::protobuf::MessageLite& message);

}  // namespace gradgate
