/* Passes a stream from one task to another, which waits for it. */
#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

namespace esphome::dlq
{

enum class Gap { NONE, PAUSE, OVERRUN };

template <typename T> class Mailbox
{
  public:
    void reserve(size_t capacity) { capacity_ = capacity, held_.reserve(capacity); }

    /* It never waits for the taker. Without room, the stream starts again. */
    void put(const T *items, size_t count)
    {
        std::lock_guard<std::mutex> lock(mutex_);
        if (held_.size() + count > capacity_) held_.clear(), gap_ = Gap::OVERRUN;
        held_.insert(held_.end(), items, items + count);
        filled_.notify_one();
    }

    void pause()
    {
        std::lock_guard<std::mutex> lock(mutex_);
        held_.clear(), gap_ = Gap::PAUSE;
    }

    /* Returns what came between these items and the last. */
    Gap take(std::vector<T> &items)
    {
        items.clear(), items.reserve(capacity_);
        std::unique_lock<std::mutex> lock(mutex_);
        filled_.wait(lock, [this] { return !held_.empty(); });
        items.swap(held_);
        const Gap gap = gap_;
        gap_ = Gap::NONE;
        return gap;
    }

  private:
    std::mutex mutex_;
    std::condition_variable filled_;
    std::vector<T> held_;
    size_t capacity_ = 0;
    Gap gap_ = Gap::NONE;
};

} // namespace esphome::dlq
